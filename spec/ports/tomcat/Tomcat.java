import java.util.concurrent.TimeUnit;
import org.apache.tomcat.util.threads.TaskQueue;
import org.apache.tomcat.util.threads.ThreadPoolExecutor;

/** Tomcat's pool as its connectors make it: over a TaskQueue, with its own rejection handler. */
public final class Tomcat extends ThreadPoolExecutor implements Adapter.Pool {
  /** The task that this thread is in TaskQueue.force for. */
  private static final ThreadLocal<Runnable> FORCED = new ThreadLocal<>();

  private Tomcat(Adapter.Settings settings, TaskQueue queue) {
    super(settings.core(), settings.max(), settings.keepAliveMs(), TimeUnit.MILLISECONDS, queue,
        Adapter::makeThread);
    queue.setParent(this);
  }

  public static void main(String[] args) {
    Adapter.run("always_grows prestarts core_timeout shutdown_now futures remove setters timeouts"
        + " hooks factory queue", settings -> new Tomcat(settings, new Queue(settings.capacity())));
  }

  /** `force` asks this, and then offers with no method between that can be overridden. */
  @Override public boolean isShutdown() {
    boolean answer = super.isShutdown();
    if (FORCED.get() != null && !answer) {
      Adapter.at("offer " + Adapter.nameOf(FORCED.get()));
    }
    return answer;
  }

  @Override public int getQueueSize() {
    return getQueue().size();
  }

  @Override protected void beforeExecute(Thread thread, Runnable task) {
    Adapter.pass("before " + Adapter.nameOf(task));
  }

  @Override protected void afterExecute(Runnable task, Throwable error) {
    super.afterExecute(task, error);
    Adapter.pass("after " + Adapter.nameOf(task));
  }

  @Override protected void terminated() {
    Adapter.at("terminated");
  }

  @SuppressWarnings("serial")
  private static final class Queue extends TaskQueue {
    Queue(int capacity) {
      super(capacity);
    }

    @Override public boolean force(Runnable task) {
      FORCED.set(task);
      try {
        return offered(task, super.force(task));
      } finally {
        FORCED.remove();
      }
    }

    @Override public boolean offer(Runnable task) {
      Adapter.at("offer " + Adapter.nameOf(task));
      return offered(task, super.offer(task));
    }

    private static boolean offered(Runnable task, boolean taken) {
      if (taken) {
        Adapter.at("offered " + Adapter.nameOf(task));
      }
      return taken;
    }

    @Override public boolean isEmpty() {
      boolean empty = size() == 0;
      Adapter.at("empty");
      return empty;
    }

    @Override public Runnable take() throws InterruptedException {
      if (size() == 0) {
        Adapter.at("wait untimed");
      }
      return Adapter.Fifo.took(super.take());
    }

    @Override public Runnable poll(long time, TimeUnit unit) throws InterruptedException {
      boolean expires = size() == 0 && Adapter.at("wait timed").equals("expire");
      return expires ? null : Adapter.Fifo.took(super.poll(time, unit));
    }
  }
}
