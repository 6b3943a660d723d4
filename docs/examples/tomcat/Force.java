import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.tomcat.util.threads.TaskQueue;
import org.apache.tomcat.util.threads.ThreadPoolExecutor;

/** execute returns, the pool has terminated, and the task never runs. */
public final class Force {
  public static void main(String[] args) {
    var queue = new TaskQueue(1);
    var release = new CompletableFuture<Void>();
    var pool = new ThreadPoolExecutor(1, 1, 1, TimeUnit.MINUTES, queue) {
      // Only `force` calls this here. Another thread could do the same just after its answer.
      @Override public boolean isShutdown() {
        boolean answer = super.isShutdown();
        shutdown();
        release.complete(null);
        while (!isTerminated()) {
          Thread.onSpinWait();
        }
        return answer;
      }
    };
    queue.setParent(pool);
    var running = new CompletableFuture<Void>();
    pool.execute(() -> {
      running.complete(null);
      release.join();
    });
    running.join();
    pool.execute(() -> { });
    pool.execute(() -> System.out.println("ran"));
    System.out.println(pool.isTerminated() && queue.size() == 1 ? "FAULT: a task is lost" : "ok");
  }
}
