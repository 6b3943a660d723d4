import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.tomcat.util.threads.TaskQueue;
import org.apache.tomcat.util.threads.ThreadPoolExecutor;

/** The three faults that Tomcat's pool shares with the JDK's. */
public final class Inherited {
  /** `meanwhile` is what another thread could do while the only worker's thread is being made. */
  private static ThreadPoolExecutor race(Consumer<ThreadPoolExecutor> meanwhile, boolean starts) {
    var queue = new TaskQueue();
    var pool = new ThreadPoolExecutor(0, 1, 1, TimeUnit.MINUTES, queue);
    queue.setParent(pool);
    pool.setThreadFactory(worker -> {
      pool.setThreadFactory(later -> starts ? new Thread(later) : null);
      meanwhile.accept(pool);
      return starts ? new Thread(worker) : null;
    });
    try {
      pool.execute(() -> { });
    } catch (RejectedExecutionException expected) {
      return pool;
    }
    return pool;
  }

  private static void report(String name, boolean shows) {
    System.out.println((shows ? "FAULT: " : "ok: ") + name);
  }

  private static boolean strands(ThreadPoolExecutor pool) {
    return pool.getPoolSize() == 0 && !pool.getQueue().isEmpty();
  }

  public static void main(String[] args) {
    report("jdk-no-thread", strands(race(pool -> pool.execute(() -> { }), false)));
    report("jdk-back-out", strands(race(pool -> {
      pool.execute(() -> { });
      pool.shutdown();
    }, true)));
    Future<?>[] future = new Future<?>[1];
    var stopped = race(pool -> {
      future[0] = pool.submit(() -> { });
      pool.shutdownNow();
    }, true);
    report("jdk-pending-future", stopped.isTerminated() && !future[0].isDone());
  }
}
