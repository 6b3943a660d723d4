import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.Semaphore;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The JDK's own ThreadPoolExecutor, for `conform`. docs/protocol.md is the protocol. */
public final class Adapter {
  private record Mailbox(ConcurrentLinkedQueue<String[]> commands, Semaphore filled) {}

  private static final Map<String, Mailbox> MAILBOXES = new ConcurrentHashMap<>();
  private static final Map<String, Runnable> TASKS = new ConcurrentHashMap<>();
  private static final Map<Runnable, String> NAMES = new ConcurrentHashMap<>();
  private static final AtomicInteger WORKERS = new AtomicInteger();
  private static volatile ThreadPoolExecutor pool;

  private Adapter() {}

  public static void main(String[] args) throws IOException {
    System.out.println("hello 1 hand_off caller_runs discard discard_oldest core_timeout"
        + " shutdown_now futures remove setters hooks factory queue");
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String text = in.readLine(); text != null; text = in.readLine()) {
      String[] line = text.split(" ");
      switch (line[0]) {
        case "ping" -> System.out.println("pong");
        case "pool" -> makePool(line);
        default -> deliver(line);
      }
    }
  }

  private static Thread daemon(String name, Runnable body) {
    MAILBOXES.put(name, new Mailbox(new ConcurrentLinkedQueue<>(), new Semaphore(0)));
    Thread thread = new Thread(body, name);
    thread.setDaemon(true);
    thread.setUncaughtExceptionHandler((from, error) -> { });
    return thread;
  }

  private static void deliver(String[] line) {
    if (!MAILBOXES.containsKey(line[0])) {
      daemon(line[0], Adapter::serve).start();
    }
    Mailbox mailbox = MAILBOXES.get(line[0]);
    mailbox.commands().add(line);
    mailbox.filled().release();
  }

  private static String at(String point) {
    System.out.println("at " + Thread.currentThread().getName() + " " + point);
    return serve();
  }

  private static void pass(String point) {
    if (at(point).equals("throw")) {
      throw new IllegalStateException("told to throw");
    }
  }

  /** Obeys this thread's commands until one is `go`. It must leave the interrupt flag alone. */
  private static String serve() {
    String me = Thread.currentThread().getName();
    Mailbox mailbox = MAILBOXES.get(me);
    while (true) {
      mailbox.filled().acquireUninterruptibly();
      String[] command = mailbox.commands().remove();
      String operand = command.length > 2 ? command[2] : "";
      if (command[1].equals("go")) {
        return operand;
      }
      String result;
      try {
        result = perform(command[1], operand);
      } catch (RejectedExecutionException e) {
        result = "rejected";
      } catch (RuntimeException | InterruptedException | StackOverflowError e) {
        result = "threw";
      }
      System.out.println("done " + me + " " + result);
    }
  }

  private static String perform(String verb, String operand) throws InterruptedException {
    StringBuilder result = new StringBuilder("ok");
    switch (verb) {
      case "execute", "submit" -> give(verb, operand);
      case "shutdown" -> pool.shutdown();
      case "shutdown_now" -> pool.shutdownNow().forEach(t -> result.append(" " + NAMES.get(t)));
      case "await_termination" -> pool.awaitTermination(1, TimeUnit.DAYS);
      case "set_core" -> pool.setCorePoolSize(Integer.parseInt(operand));
      case "set_max" -> pool.setMaximumPoolSize(Integer.parseInt(operand));
      case "prestart" -> pool.prestartCoreThread();
      default -> {
        return query(verb, TASKS.get(operand));
      }
    }
    return result.toString();
  }

  private static String query(String verb, Runnable task) throws InterruptedException {
    return switch (verb) {
      case "stopped" -> Thread.currentThread().isInterrupted() ? "yes" : "no";
      case "cancel" -> ((FutureTask<?>) task).cancel(true) ? "yes" : "no";
      case "remove" -> pool.remove(task) ? "yes" : "no";
      case "future" -> stateOf((FutureTask<?>) task);
      default -> (pool.isTerminated() ? "terminated" : pool.isShutdown() ? "stopping" : "running")
          + " " + pool.getPoolSize() + " " + pool.getQueue().size()
          + " " + pool.getLargestPoolSize() + " " + pool.getCompletedTaskCount();
    };
  }

  /** `submit` is this and no more, but would hide the task from NAMES. */
  private static void give(String verb, String name) {
    Runnable body = () -> pass("run " + name);
    Runnable task = verb.equals("submit") ? new FutureTask<Void>(body, null) : body;
    TASKS.put(name, task);
    NAMES.put(task, name);
    pool.execute(task);
  }

  private static String stateOf(FutureTask<?> future) throws InterruptedException {
    if (!future.isDone() || future.isCancelled()) {
      return future.isDone() ? "cancelled" : "pending";
    }
    try {
      future.get();
      return "returned";
    } catch (ExecutionException e) {
      return "threw";
    }
  }

  private static Thread makeThread(Runnable worker) {
    String answer = at("factory");
    if (answer.equals("throw")) {
      throw new IllegalStateException("told to throw");
    }
    return answer.equals("nothing") ? null : daemon("w" + WORKERS.incrementAndGet(), () -> {
      at("start");
      try {
        worker.run();
      } finally {
        at("exit");
        MAILBOXES.remove(Thread.currentThread().getName());
      }
    });
  }

  private static void makePool(String[] line) {
    RejectedExecutionHandler policy = switch (line[5]) {
      case "caller_runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
      case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
      case "discard_oldest" -> new ThreadPoolExecutor.DiscardOldestPolicy();
      default -> new ThreadPoolExecutor.AbortPolicy();
    };
    BlockingQueue<Runnable> queue = switch (line[3]) {
      case "0" -> new HandOff();
      case "unbounded" -> new Fifo(Integer.MAX_VALUE);
      default -> new Fifo(Integer.parseInt(line[3]));
    };
    NAMES.clear();
    pool = new ThreadPoolExecutor(Integer.parseInt(line[1]), Integer.parseInt(line[2]),
        Long.parseLong(line[4]), TimeUnit.MILLISECONDS, queue, Adapter::makeThread, policy) {
      @Override protected void beforeExecute(Thread thread, Runnable task) {
        pass("before " + NAMES.get(task));
      }

      @Override protected void afterExecute(Runnable task, Throwable error) {
        pass("after " + NAMES.get(task));
      }

      @Override protected void terminated() {
        at("terminated");
      }
    };
    pool.allowCoreThreadTimeOut(List.of(line).contains("core_timeout"));
    System.out.println("ready");
  }

  @SuppressWarnings("serial")
  private static final class HandOff extends SynchronousQueue<Runnable> {
    @Override public Runnable take() throws InterruptedException {
      at("wait untimed");
      return super.take();
    }

    @Override public Runnable poll(long time, TimeUnit unit) throws InterruptedException {
      return at("wait timed").equals("expire") ? null : super.poll(time, unit);
    }
  }

  @SuppressWarnings("serial")
  private static final class Fifo extends LinkedBlockingQueue<Runnable> {
    Fifo(int capacity) {
      super(capacity);
    }

    @Override public boolean offer(Runnable task) {
      at("offer " + NAMES.get(task));
      boolean taken = super.offer(task);
      if (taken) {
        at("offered " + NAMES.get(task));
      }
      return taken;
    }

    @Override public boolean isEmpty() {
      boolean empty = size() == 0;
      at("empty");
      return empty;
    }

    @Override public Runnable take() throws InterruptedException {
      if (size() == 0) {
        at("wait untimed");
      }
      return took(super.take());
    }

    @Override public Runnable poll(long time, TimeUnit unit) throws InterruptedException {
      return size() == 0 && at("wait timed").equals("expire") ? null : took(super.poll(time, unit));
    }

    private static Runnable took(Runnable task) {
      if (task != null) {
        at("took " + NAMES.get(task));
      }
      return task;
    }
  }
}
