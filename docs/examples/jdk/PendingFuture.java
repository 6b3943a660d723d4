import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The future of a dropped task never completes, so get() would wait for ever. */
public final class PendingFuture {
  public static void main(String[] args) {
    var pool = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(),
        new ThreadPoolExecutor.CallerRunsPolicy());
    pool.shutdown();
    var future = pool.submit(() -> { });
    System.out.println(future.isDone() ? "ok" : "FAULT: " + future + " in " + pool);
  }
}
