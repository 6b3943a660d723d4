import java.time.Duration;
import java.util.concurrent.Phaser;
import org.jboss.threads.EnhancedQueueExecutor;

/** Workers that time out together can all retire. No hook forces that, so it is tried often. */
public final class BelowCore {
  private static final int WORKERS = 8;
  private static final int TRIES = 10_000;

  public static void main(String[] args) throws InterruptedException {
    for (int tried = 1; tried <= TRIES; tried++) {
      var pool = new EnhancedQueueExecutor.Builder().setMaximumPoolSize(WORKERS).setCorePoolSize(1)
          .setKeepAliveTime(Duration.ofMillis(2)).setRegisterMBean(false).build();
      var together = new Phaser(WORKERS + 1);
      for (int i = 0; i < WORKERS; i++) {
        pool.execute(together::arriveAndAwaitAdvance);
      }
      together.arriveAndAwaitAdvance();
      do {
        Thread.sleep(2);
      } while (pool.getPoolSize() > 1);
      boolean isEmpty = pool.getPoolSize() == 0;
      pool.shutdown();
      if (isEmpty) {
        System.out.println("FAULT: core-floor, in try " + tried);
        return;
      }
    }
    System.out.println("not seen in " + TRIES + " tries");
  }
}
