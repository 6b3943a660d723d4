import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicReference;
import org.jboss.threads.EnhancedQueueExecutor;

/** The two faults that JBoss's pool shares with the JDK's. */
public final class Faults {
  public static void main(String[] args) {
    // What another thread could do while the only worker's thread is being made, and then fails.
    var meanwhile = new AtomicReference<Runnable>();
    var pool = new EnhancedQueueExecutor.Builder().setMaximumPoolSize(1).setCorePoolSize(1)
        .setThreadFactory(worker -> {
          if (meanwhile.get() == null) {
            return new Thread(worker);
          }
          meanwhile.getAndSet(() -> { }).run();
          return null;
        }).build();
    var future = new AtomicReference<Future<?>>();
    meanwhile.set(() -> future.set(pool.submit(() -> { })));
    try {
      pool.execute(() -> { });
    } catch (RejectedExecutionException expected) {
      boolean strands = pool.getPoolSize() == 0 && pool.getQueueSize() == 1;
      System.out.println((strands ? "FAULT: " : "ok: ") + "jdk-no-thread");
    }
    pool.shutdownNow();
    System.out.println((future.get().isDone() ? "ok: " : "FAULT: ") + "jdk-pending-future");
  }
}
