import java.util.concurrent.Executors;

/** When no thread can start, a task is accepted and nobody hears that it will never run. */
public final class NoThread {
  public static void main(String[] args) {
    var pool = Executors.newFixedThreadPool(1, worker -> null);
    var future = pool.submit(() -> { });
    pool.shutdown();
    System.out.println(future.isDone() && pool.isTerminated() ? "ok" : "FAULT: " + pool);
  }
}
