import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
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
import java.util.function.Function;

/**
 * The JDK's own ThreadPoolExecutor, for `conform`. docs/protocol.md is the protocol. An adapter for
 * another Java pool implements Pool, and calls run.
 */
public final class Adapter {
  /** A pool, under the JDK's names. */
  interface Pool {
    void execute(Runnable task);
    boolean remove(Runnable task);
    void shutdown();
    List<Runnable> shutdownNow();
    boolean awaitTermination(long time, TimeUnit unit) throws InterruptedException;
    boolean isShutdown();
    boolean isTerminated();
    void setCorePoolSize(int size);
    void setMaximumPoolSize(int size);
    void setKeepAliveTime(long time, TimeUnit unit);
    void allowCoreThreadTimeOut(boolean allow);
    boolean prestartCoreThread();
    int getPoolSize();
    int getQueueSize();
    int getLargestPoolSize();
    long getCompletedTaskCount();

    /** Whether the task on this thread has been asked to stop. */
    default boolean isTaskStopped() {
      return Thread.currentThread().isInterrupted();
    }
  }

  record Settings(int core, int max, int capacity, long keepAliveMs, String policy) {}

  private record Mailbox(ConcurrentLinkedQueue<String[]> commands, Semaphore filled) {}

  private static final Map<String, Mailbox> MAILBOXES = new ConcurrentHashMap<>();
  private static final Map<String, Runnable> TASKS = new ConcurrentHashMap<>();
  private static final Map<Runnable, String> NAMES = new ConcurrentHashMap<>();
  private static final AtomicInteger WORKERS = new AtomicInteger();
  private static final String READER = "the reader";
  private static final BufferedReader IN =
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
  private static volatile Pool pool;
  private static volatile boolean scheduled;
  private static volatile boolean traced;
  /** Lines that need no answer wait here for one that does. Only scheduled threads have any. */
  private static volatile String unsent = "";

  private Adapter() {}

  public static void main(String[] args) {
    run("hand_off caller_runs discard discard_oldest core_timeout shutdown_now futures remove"
        + " setters timeouts hooks factory queue", Jdk::new);
  }

  static void run(String features, Function<Settings, Pool> maker) {
    Thread.currentThread().setName(READER);
    MAILBOXES.put(READER, new Mailbox(new ConcurrentLinkedQueue<>(), new Semaphore(0)));
    say("hello 1 " + features);
    while (true) {
      String[] line = nextLine(true);
      switch (line[0]) {
        case "ping" -> say("pong");
        case "schedule" -> scheduled = true;
        case "pool" -> makePool(line, maker);
        default -> pool = null;
      }
    }
  }

  private static String me() {
    return Thread.currentThread().getName();
  }

  private static void say(String line) {
    System.out.print(unsent + line + "\n");
    unsent = "";
  }

  private static String[] readLine() {
    try {
      String text = IN.readLine();
      if (text == null) {
        System.exit(0);
      }
      return text.split(" ");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String addressee(String[] line) {
    return List.of("pool", "ping", "schedule", "abandon").contains(line[0]) ? READER : line[0];
  }

  /** The thread that has the turn reads the next line itself, which is usually its own. */
  private static String[] nextLine(boolean hasTurn) {
    for (boolean reads = hasTurn; reads; reads = !scheduled) {
      String[] line = readLine();
      if (addressee(line).equals(me())) {
        return line;
      }
      deliver(line);
    }
    Mailbox mailbox = MAILBOXES.get(me());
    mailbox.filled().acquireUninterruptibly();
    return mailbox.commands().remove();
  }

  // These four are for Platform.java.

  static boolean isScheduled() {
    return scheduled && !me().equals(READER);
  }

  static boolean isTraced() {
    return traced;
  }

  static String ask(String placeAndOperation) {
    say("ask " + me() + " " + placeAndOperation);
    return serve(true);
  }

  static void tell(String what, Object text) {
    unsent += what + " " + me() + " " + text + "\n";
  }

  private static Thread daemon(String name, Runnable body) {
    MAILBOXES.put(name, new Mailbox(new ConcurrentLinkedQueue<>(), new Semaphore(0)));
    Thread thread = new Thread(body, name);
    thread.setDaemon(true);
    thread.setUncaughtExceptionHandler((from, error) -> { });
    return thread;
  }

  private static void deliver(String[] line) {
    if (!MAILBOXES.containsKey(addressee(line))) {
      daemon(line[0], () -> serve(false)).start();
    }
    Mailbox mailbox = MAILBOXES.get(addressee(line));
    mailbox.commands().add(line);
    mailbox.filled().release();
  }

  static String nameOf(Runnable task) {
    return NAMES.get(task);
  }

  /** The reader passes a factory call made during `pool` in silence. */
  static String at(String point) {
    if (me().equals(READER) || !MAILBOXES.containsKey(me())) {
      return "";
    }
    say("at " + me() + " " + point);
    return serve(scheduled);
  }

  static void pass(String point) {
    if (at(point).equals("throw")) {
      throw new IllegalStateException("told to throw");
    }
  }

  /** Obeys this thread's commands until one is `go`. It must leave the interrupt flag alone. */
  private static String serve(boolean hasTurn) {
    for (boolean reads = hasTurn;; reads = scheduled) {
      String[] command = nextLine(reads);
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
      say("done " + me() + " " + result);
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
      case "set_keep_alive" ->
          pool.setKeepAliveTime(Long.parseLong(operand), TimeUnit.MILLISECONDS);
      case "allow_core_timeout" -> pool.allowCoreThreadTimeOut(true);
      case "prestart" -> pool.prestartCoreThread();
      default -> {
        return query(verb, TASKS.get(operand));
      }
    }
    return result.toString();
  }

  private static String query(String verb, Runnable task) throws InterruptedException {
    return switch (verb) {
      case "stopped" -> pool.isTaskStopped() ? "yes" : "no";
      case "cancel" -> ((FutureTask<?>) task).cancel(true) ? "yes" : "no";
      case "remove" -> pool.remove(task) ? "yes" : "no";
      case "future" -> stateOf((FutureTask<?>) task);
      default -> (pool.isTerminated() ? "terminated" : pool.isShutdown() ? "stopping" : "running")
          + " " + pool.getPoolSize() + " " + pool.getQueueSize()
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

  static Thread makeThread(Runnable worker) {
    String answer = at("factory");
    if (answer.equals("throw")) {
      throw new IllegalStateException("told to throw");
    }
    return answer.equals("nothing") ? null : daemon("w" + WORKERS.incrementAndGet(), () -> {
      if (scheduled) {
        serve(false);
      }
      at("start");
      try {
        worker.run();
      } finally {
        at("exit");
        MAILBOXES.remove(me());
        if (scheduled) {
          say("end " + me());
          deliver(readLine());
        }
      }
    });
  }

  private static void makePool(String[] line, Function<Settings, Pool> maker) {
    int capacity = line[3].equals("unbounded") ? Integer.MAX_VALUE : Integer.parseInt(line[3]);
    NAMES.clear();
    traced = List.of(line).contains("traced");
    pool = maker.apply(new Settings(Integer.parseInt(line[1]), Integer.parseInt(line[2]), capacity,
        Long.parseLong(line[4]), line[5]));
    if (List.of(line).contains("core_timeout")) {
      pool.allowCoreThreadTimeOut(true);
    }
    say("ready");
  }

  static BlockingQueue<Runnable> makeQueue(int capacity) {
    return capacity == 0 ? new HandOff() : new Fifo(capacity);
  }

  private static final class Jdk extends ThreadPoolExecutor implements Pool {
    Jdk(Settings settings) {
      super(settings.core(), settings.max(), settings.keepAliveMs(), TimeUnit.MILLISECONDS,
          makeQueue(settings.capacity()), Adapter::makeThread, policy(settings.policy()));
    }

    private static RejectedExecutionHandler policy(String name) {
      return switch (name) {
        case "caller_runs" -> new CallerRunsPolicy();
        case "discard" -> new DiscardPolicy();
        case "discard_oldest" -> new DiscardOldestPolicy();
        default -> new AbortPolicy();
      };
    }

    @Override public int getQueueSize() {
      return getQueue().size();
    }

    @Override protected void beforeExecute(Thread thread, Runnable task) {
      pass("before " + nameOf(task));
    }

    @Override protected void afterExecute(Runnable task, Throwable error) {
      pass("after " + nameOf(task));
    }

    @Override protected void terminated() {
      at("terminated");
    }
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
  static final class Fifo extends LinkedBlockingQueue<Runnable> {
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

    static Runnable took(Runnable task) {
      if (task != null) {
        at("took " + NAMES.get(task));
      }
      return task;
    }
  }
}
