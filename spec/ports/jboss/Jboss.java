import java.lang.reflect.Field;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jboss.threads.EnhancedQueueExecutor;

/** JBoss's EnhancedQueueExecutor. Its queue is its own, and it has no hooks round a task. */
public record Jboss(EnhancedQueueExecutor pool) implements Adapter.Pool {
  public static void main(String[] args) {
    System.setProperty("jboss.threads.eqe.statistics", "true");
    Adapter.run("always_grows survives_throw hand_off core_timeout shutdown_now futures setters"
        + " timeouts factory", Jboss::make);
  }

  private static Jboss make(Adapter.Settings settings) {
    return new Jboss(new EnhancedQueueExecutor.Builder()
        .setMaximumPoolSize(settings.max())
        .setCorePoolSize(settings.core())
        .setMaximumQueueSize(settings.capacity())
        .setKeepAliveTime(Duration.ofMillis(settings.keepAliveMs()))
        .setThreadFactory(Adapter::makeThread)
        .setExceptionHandler((thread, error) -> { })
        .setRegisterMBean(false)
        .build());
  }

  @Override public boolean remove(Runnable task) {
    throw new UnsupportedOperationException();
  }

  @Override public boolean awaitTermination(long time, TimeUnit unit) throws InterruptedException {
    return pool.awaitTermination(time, unit);
  }

  @Override public void setKeepAliveTime(long time, TimeUnit unit) {
    pool.setKeepAliveTime(Duration.ofNanos(unit.toNanos(time)));
  }

  @Override public void execute(Runnable task) {
    pool.execute(task);
  }

  @Override public void shutdown() {
    pool.shutdown();
  }

  @Override public List<Runnable> shutdownNow() {
    return pool.shutdownNow().stream().map(Jboss::unwrap).toList();
  }

  /** The pool gives each drained task back in a wrapper that has no accessor. */
  private static Runnable unwrap(Runnable wrapper) {
    try {
      Field delegate = wrapper.getClass().getDeclaredField("delegate");
      delegate.setAccessible(true);
      return (Runnable) delegate.get(wrapper);
    } catch (ReflectiveOperationException unknown) {
      return wrapper;
    }
  }

  @Override public boolean isShutdown() {
    return pool.isShutdown();
  }

  @Override public boolean isTerminated() {
    return pool.isTerminated();
  }

  @Override public void setCorePoolSize(int size) {
    pool.setCorePoolSize(size);
  }

  @Override public void setMaximumPoolSize(int size) {
    pool.setMaximumPoolSize(size);
  }

  @Override public void allowCoreThreadTimeOut(boolean allow) {
    pool.allowCoreThreadTimeOut(allow);
  }

  @Override public boolean prestartCoreThread() {
    return pool.prestartCoreThread();
  }

  @Override public int getPoolSize() {
    return pool.getPoolSize();
  }

  @Override public int getQueueSize() {
    return pool.getQueueSize();
  }

  @Override public int getLargestPoolSize() {
    return pool.getLargestPoolSize();
  }

  @Override public long getCompletedTaskCount() {
    return pool.getCompletedTaskCount();
  }
}
