import java.util.concurrent.CompletableFuture;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** With a hand-off queue and no idle worker, DiscardOldestPolicy recurses without end. */
public final class DiscardOldest {
  public static void main(String[] args) {
    var pool = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new SynchronousQueue<>(),
        new ThreadPoolExecutor.DiscardOldestPolicy());
    var release = new CompletableFuture<Void>();
    pool.execute(release::join);
    try {
      pool.execute(() -> { });
      System.out.println("ok");
    } catch (StackOverflowError e) {
      System.out.println("FAULT: " + e);
    }
    release.complete(null);
    pool.shutdown();
  }
}
