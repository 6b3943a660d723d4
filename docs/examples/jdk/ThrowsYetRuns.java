import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** execute() throws, so its caller takes the task for dead, and then the task runs. */
public final class ThrowsYetRuns {
  public static void main(String[] args) {
    var pool = new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(),
        worker -> {
          throw new IllegalStateException("out of threads");
        });
    try {
      pool.execute(() -> System.out.println("FAULT: the task ran"));
    } catch (IllegalStateException e) {
      System.out.println("execute threw");
    }
    pool.setThreadFactory(Thread::new);
    pool.execute(() -> { });
    pool.shutdown();
  }
}
