import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** A task that was accepted before shutdown() never runs, and the pool never terminates. */
public final class BackOut {
  public static void main(String[] args) throws Exception {
    var inFactory = new CompletableFuture<Void>();
    var goOn = new CompletableFuture<Void>();
    var pool = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(),
        worker -> {
          inFactory.complete(null);
          goOn.join(); // Only widens the window: the default factory has it too.
          return new Thread(worker);
        });
    var firstCall = CompletableFuture.runAsync(() -> pool.execute(() -> { }));
    inFactory.join();
    Future<?> accepted = pool.submit(() -> { });
    pool.shutdown();
    goOn.complete(null);
    firstCall.exceptionally(rejected -> null).join();
    boolean terminated = pool.awaitTermination(1, TimeUnit.SECONDS);
    System.out.println(terminated && accepted.isDone() ? "ok" : "FAULT: " + pool);
  }
}
