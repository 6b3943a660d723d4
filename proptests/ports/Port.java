import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * A second pool, written from docs/porting.md, to test the conformance kit with. With no argument
 * it is right. An argument switches on one ordinary mistake. With -Dlockstep=true, the kit can
 * schedule it.
 */
public final class Port implements Adapter.Pool {
  private enum State { RUNNING, SHUTDOWN, STOP, TIDYING, TERMINATED }

  private enum Added { STARTED, REFUSED, BACKED_OUT, NO_THREAD }

  private record Word(State state, int count) {}

  private record Limits(int core, int max, long keepAliveNanos, boolean coreTimesOut) {}

  private static final ThreadLocal<Worker> WORKER = new ThreadLocal<>();
  private static String mistake = "";

  private final Platform.Atomic<Word> word = new Platform.Atomic<>(new Word(State.RUNNING, 0));
  private final Platform.Lock main = new Platform.Lock();
  private final Platform.Condition ended = main.newCondition();
  private final List<Worker> workers = new ArrayList<>();
  private final Platform.Atomic<Integer> completed = new Platform.Atomic<>(0);
  private final Platform.Atomic<Limits> limits;
  private final Queue queue;
  private final String policy;
  private int largest;

  private Port(Adapter.Settings settings) {
    policy = settings.policy();
    int capacity = settings.capacity();
    queue = new Queue(is("queue-one-too-long") && capacity == 2 ? 3 : capacity);
    long keepAliveNanos = settings.keepAliveMs() * (is("keep-alive-zero") ? 0
        : is("keep-alive-short") ? 1000 : is("keep-alive-long") ? 1_000_000_000 : 1_000_000);
    limits = new Platform.Atomic<>(
        new Limits(settings.core(), settings.max(), keepAliveNanos, false));
  }

  public static void main(String[] args) {
    mistake = args.length > 0 ? args[0] : "";
    Adapter.run("hand_off caller_runs discard discard_oldest core_timeout shutdown_now futures"
        + " remove setters timeouts hooks factory queue" + (Platform.IS_ON ? " platform" : ""),
        Port::new);
  }

  private static boolean is(String name) {
    return mistake.equals(name);
  }

  private boolean swap(Word seen, State state, int count) {
    return word.compareAndSet(seen, new Word(state, count));
  }

  private void giveSlotBack() {
    word.getAndUpdate(now -> new Word(now.state(), now.count() - 1));
  }

  private void advance(State target) {
    word.getAndUpdate(now -> now.state().compareTo(target) < 0 || is("state-goes-back")
        ? new Word(target, now.count()) : now);
  }

  private boolean reached(State state) {
    return word.get().state().compareTo(state) >= 0;
  }

  private int count() {
    return word.get().count();
  }

  private int limit(boolean toCore) {
    return toCore ? limits.get().core() : limits.get().max();
  }

  private static <T> T under(Platform.Lock lock, Supplier<T> action) {
    lock.lock();
    try {
      return action.get();
    } finally {
      lock.unlock();
    }
  }

  private void locked(Runnable action) {
    main.lock();
    action.run();
    main.unlock();
  }

  /** It reports each point from outside its lock. */
  private static final class Queue {
    private final Platform.Lock lock = new Platform.Lock();
    private final Platform.Condition changed = lock.newCondition();
    private final Deque<Runnable> tasks = new ArrayDeque<>();
    private final Deque<Runnable> handedOff = new ArrayDeque<>();
    private final int capacity;
    private int waiting;

    Queue(int itsCapacity) {
      capacity = itsCapacity;
    }

    private String at(String point) {
      boolean reports = !Adapter.isScheduled() && (capacity > 0 || point.startsWith("wait"));
      return reports ? Adapter.at(point) : "";
    }

    boolean offer(Runnable task) {
      at("offer " + Adapter.nameOf(task));
      lock.lock();
      boolean fits = capacity == 0 ? handedOff.size() < waiting : tasks.size() < capacity;
      if (fits) {
        (capacity == 0 ? handedOff : tasks).add(task);
      }
      if (fits && (tasks.size() <= 1 || !is("notifies-only-if-empty"))) {
        wake(capacity == 0 || is("wake-up-restarts-keep-alive"));
      }
      boolean reportsUnderLock = fits && is("point-under-lock");
      if (reportsUnderLock) {
        at("offered " + Adapter.nameOf(task));
      }
      lock.unlock();
      if (fits && !reportsUnderLock && !is("point-missing")) {
        at("offered " + Adapter.nameOf(task));
      }
      return fits;
    }

    void wake(boolean all) {
      lock.lock();
      if (all) {
        changed.signalAll();
      } else {
        changed.signal();
      }
      lock.unlock();
    }

    /** Null after a timeout. */
    Runnable take(Worker worker, boolean timed, long patience) throws InterruptedException {
      if (size() == 0 && at(timed ? "wait timed" : "wait untimed").equals("expire")) {
        return null;
      }
      Runnable task;
      lock.lock();
      try {
        task = await(worker, timed, patience);
      } finally {
        lock.unlock();
      }
      if (task != null) {
        at("took " + Adapter.nameOf(task));
      }
      return task;
    }

    private Runnable await(Worker worker, boolean timed, long patience)
        throws InterruptedException {
      long deadline = timed ? Platform.nanoTime() + patience : 0;
      for (boolean inTime = true; handedOff.isEmpty() && tasks.isEmpty(); waiting--) {
        if (worker.clearInterrupt()) {
          throw new InterruptedException();
        }
        if (!inTime) {
          return null;
        }
        waiting++;
        inTime = changed.awaitNanos(!timed ? Long.MAX_VALUE
            : is("wake-up-restarts-keep-alive") ? patience : deadline - Platform.nanoTime());
      }
      return !handedOff.isEmpty() ? handedOff.poll()
          : is("last-in-first-out") ? tasks.pollLast() : tasks.poll();
    }

    Runnable poll() {
      return under(lock, tasks::poll);
    }

    boolean remove(Runnable task) {
      return under(lock, () -> tasks.remove(task));
    }

    int size() {
      return under(lock, tasks::size);
    }

    boolean isEmpty() {
      boolean empty = size() == 0;
      at("empty");
      return empty;
    }
  }

  @Override public void execute(Runnable task) {
    if (admit(task)) {
      return;
    }
    while (policy.equals("discard_oldest") && (!isShutdown() || is("discards-after-shutdown"))) {
      Runnable oldest = queue.poll();
      tryTerminate();
      drop(oldest);
      if (admit(task)) {
        return;
      }
      if (oldest == null) {
        break;
      }
    }
    if (policy.equals("abort")) {
      throw new RejectedExecutionException();
    }
    if (policy.equals("caller_runs") && (!isShutdown() || is("caller-runs-after-shutdown"))) {
      task.run();
    }
    drop(task);
  }

  private static void drop(Runnable task) {
    if (task instanceof Future<?> future && !is("dropped-future-pending")) {
      future.cancel(false);
    }
  }

  private boolean admit(Runnable task) {
    if (count() < limit(!is("grows-before-queueing"))
        && addWorkerFor(task, !is("grows-before-queueing"))) {
      return true;
    }
    if (isShutdown() || !queue.offer(task)) {
      return addWorkerFor(task, false);
    }
    Word seen = word.get();
    if (seen.state() != State.RUNNING && !is("no-recheck") && takeBack(task)) {
      return false;
    }
    if (seen.count() == 0 && !is("no-fallback")
        && addWorker(null, false) == Added.NO_THREAD && count() == 0) {
      boolean isOurs = takeBack(task);
      failQueue();
      return !isOurs;
    }
    return true;
  }

  private boolean addWorkerFor(Runnable task, boolean toCore) {
    Added added = addWorker(task, toCore);
    boolean gaveSlotBack = added == Added.BACKED_OUT || added == Added.NO_THREAD;
    if (gaveSlotBack && !is("back-out-strands") && count() == 0 && !queue.isEmpty()) {
      addIdleWorker(false);
    }
    return added == Added.STARTED;
  }

  private boolean addIdleWorker(boolean toCore) {
    Added added = addWorker(null, toCore);
    if (added == Added.NO_THREAD) {
      failQueue();
    }
    return added == Added.STARTED;
  }

  private void failQueue() {
    for (Runnable task; count() == 0 && (task = queue.poll()) != null;) {
      Adapter.at("failed " + Adapter.nameOf(task));
      drop(task);
    }
    tryTerminate();
  }

  private boolean reserve(boolean hasTask, boolean toCore) {
    while (true) {
      Word seen = word.get();
      boolean admits = seen.state() == State.RUNNING || seen.state() == State.SHUTDOWN
          && !hasTask && !is("no-drainer") && !queue.isEmpty();
      if (!admits || seen.count() >= limit(toCore) + (is("one-worker-too-many") ? 1 : 0)) {
        return false;
      }
      if (swap(seen, seen.state(), seen.count() + 1)) {
        return true;
      }
    }
  }

  private boolean join(Worker worker, boolean hasTask) {
    main.lock();
    State state = word.get().state();
    boolean may = state == State.RUNNING || state == State.SHUTDOWN && !hasTask;
    if (may) {
      workers.add(worker);
      largest = is("largest-is-latest") ? workers.size() - 1 : Math.max(largest, workers.size());
    }
    main.unlock();
    return may;
  }

  private Added addWorker(Runnable first, boolean toCore) {
    if (!reserve(first != null, toCore)) {
      return Added.REFUSED;
    }
    Worker worker = new Worker();
    Added added = Added.NO_THREAD;
    try {
      Thread thread = Adapter.makeThread(() -> worker.work(first));
      if (thread != null && join(worker, first != null)) {
        Platform.start(thread);
        return Added.STARTED;
      }
      added = thread == null ? Added.NO_THREAD : Added.BACKED_OUT;
    } catch (IllegalStateException | OutOfMemoryError refused) {
      locked(() -> workers.remove(worker));
    }
    if (!is("failed-start-keeps-slot")) {
      giveSlotBack();
    }
    if (!is("failed-start-never-terminates")) {
      tryTerminate();
    }
    return added;
  }

  private final class Worker {
    private final Platform.Lock lock = new Platform.Lock();
    private final Platform.Atomic<Boolean> interrupted = new Platform.Atomic<>(false);
    private boolean busy = true;
    private int tasksRun;

    void setBusy(boolean now) {
      under(lock, () -> busy = now);
    }

    boolean clearInterrupt() {
      return interrupted.getAndUpdate(now -> false);
    }

    void interrupt() {
      interrupted.set(true);
      queue.wake(true);
    }

    boolean interruptIfIdle() {
      lock.lock();
      boolean idle = !busy || is("interrupts-busy-workers")
          || is("reentrant-worker-lock") && WORKER.get() == this;
      if (idle) {
        interrupt();
      }
      lock.unlock();
      return idle;
    }

    void work(Runnable first) {
      WORKER.set(this);
      setBusy(false);
      Runnable task = first;
      while (exit(runTasks(task))) {
        task = null;
      }
    }

    /** True if an exception ended the worker. */
    private boolean runTasks(Runnable first) {
      for (Runnable task = first; task != null || (task = getTask(this)) != null;
          task = null) {
        setBusy(true);
        if (!is("stale-interrupt")) {
          clearInterrupt();
        }
        if (reached(State.STOP) && !is("stop-is-cleared")) {
          interrupted.set(true);
        }
        try {
          Adapter.pass("before " + Adapter.nameOf(task));
          try {
            task.run();
          } finally {
            Adapter.pass("after " + Adapter.nameOf(task));
          }
        } catch (IllegalStateException thrown) {
          completed.getAndUpdate(now -> is("throw-not-counted") ? now - 1 : now);
          drop(task);
          return true;
        } finally {
          // A future is cancelled by the interrupt of the thread itself.
          Thread.interrupted();
          tasksRun++;
          completed.getAndUpdate(now -> now + 1);
          setBusy(false);
        }
      }
      return false;
    }

    /** True if this thread goes on as its own replacement. */
    private boolean exit(boolean abrupt) {
      if (abrupt && !is("slot-released-late")) {
        giveSlotBack();
      }
      locked(() -> workers.remove(this));
      tryTerminate();
      if (abrupt && is("slot-released-late")) {
        giveSlotBack();
      }
      Word seen = word.get();
      Limits now = limits.get();
      int least = now.coreTimesOut() ? 0 : now.core();
      boolean needed = abrupt ? !is("killed-worker-not-replaced") : seen.count() < least
          || seen.count() == 0 && !is("no-minimum-one") && !queue.isEmpty();
      if (reached(State.STOP) || !needed || addWorker(null, false) != Added.NO_THREAD
          || !reserve(false, false)) {
        return false;
      }
      if (join(this, false)) {
        completed.getAndUpdate(sum -> is("counted-twice") ? sum + tasksRun : sum);
        return true;
      }
      giveSlotBack();
      tryTerminate();
      return false;
    }
  }

  private Runnable getTask(Worker worker) {
    for (boolean timedOut = false;;) {
      Word seen = word.get();
      if (seen.state() != State.RUNNING && (seen.state() != State.SHUTDOWN || queue.isEmpty())) {
        giveSlotBack();
        return null;
      }
      Limits now = limits.get();
      boolean timed = now.coreTimesOut() || seen.count() > now.core() || is("core-times-out");
      boolean surplus = timed && timedOut
          || seen.count() > now.max() && !is("max-ignored-when-lowered");
      if (surplus && (seen.count() > 1 || queue.isEmpty())) {
        if (swap(seen, seen.state(), seen.count() - 1)) {
          return null;
        }
        continue;
      }
      try {
        Runnable task = queue.take(worker, timed, now.keepAliveNanos());
        if (task != null) {
          return task;
        }
        timedOut = true;
      } catch (InterruptedException woken) {
        timedOut = is("interrupt-is-timeout");
      }
    }
  }

  private void tryTerminate() {
    for (Word seen = word.get(); seen.state().compareTo(State.TIDYING) < 0; seen = word.get()) {
      if (seen.state() == State.RUNNING || seen.state() == State.SHUTDOWN && !queue.isEmpty()) {
        return;
      }
      if (seen.count() > 0 && !is("terminates-with-workers")) {
        if (!is("interrupt-not-passed-on")) {
          locked(() -> workers.stream().anyMatch(Worker::interruptIfIdle));
        }
        return;
      }
      if (swap(seen, State.TIDYING, seen.count())) {
        Runnable wake = () -> {
          advance(State.TERMINATED);
          locked(is("wakes-one-waiter") ? ended::signal : ended::signalAll);
        };
        if (is("wakes-before-hook")) {
          wake.run();
        }
        Adapter.at("terminated");
        wake.run();
      }
    }
  }

  private void interruptIdle() {
    locked(() -> workers.forEach(Worker::interruptIfIdle));
  }

  @Override public void shutdown() {
    locked(() -> {
      advance(State.SHUTDOWN);
      interruptIdle();
    });
    tryTerminate();
  }

  @Override public List<Runnable> shutdownNow() {
    locked(() -> {
      advance(State.STOP);
      workers.stream().limit(is("stop-reaches-one") ? 1 : workers.size())
          .forEach(Worker::interrupt);
    });
    List<Runnable> drained = new ArrayList<>();
    for (Runnable task; (task = queue.poll()) != null;) {
      drained.add(task);
    }
    drained.forEach(Port::drop);
    tryTerminate();
    return is("drained-tasks-lost") ? List.of() : drained;
  }

  @Override public boolean awaitTermination(long time, TimeUnit unit) {
    main.lock();
    try {
      while (!reached(is("await-returns-at-shutdown") ? State.SHUTDOWN : State.TERMINATED)) {
        ended.await();
      }
      return true;
    } finally {
      main.unlock();
    }
  }

  private boolean takeBack(Runnable task) {
    boolean found = queue.remove(task);
    tryTerminate();
    return found;
  }

  @Override public boolean remove(Runnable task) {
    boolean found = takeBack(task);
    drop(found ? task : null);
    return found;
  }

  /** Returns the limits that were there before. */
  private Limits change(UnaryOperator<Limits> how) {
    return limits.getAndUpdate(now -> {
      Limits next = how.apply(now);
      if (next.max() < 1 || next.core() > next.max() && !is("core-above-max")
          || next.coreTimesOut() && next.keepAliveNanos() == 0 && !is("keep-alive-zero")) {
        throw new IllegalArgumentException();
      }
      return next;
    });
  }

  @Override public void setCorePoolSize(int size) {
    int rise = size - change(
        now -> new Limits(size, now.max(), now.keepAliveNanos(), now.coreTimesOut())).core();
    if (count() > size && !is("lower-core-wakes-nobody")) {
      interruptIdle();
    }
    int left = is("raise-core-starts-nobody") ? 0 : Math.min(rise, queue.size());
    while (left-- > 0 && addIdleWorker(true)) {
      left = queue.isEmpty() ? 0 : left;
    }
  }

  @Override public void setMaximumPoolSize(int size) {
    change(now -> new Limits(now.core(), size, now.keepAliveNanos(), now.coreTimesOut()));
    if (count() > size && !is("lower-max-wakes-nobody")) {
      interruptIdle();
    }
  }

  @Override public void setKeepAliveTime(long time, TimeUnit unit) {
    change(now -> new Limits(now.core(), now.max(), unit.toNanos(time), now.coreTimesOut()));
    if (!is("keep-alive-wakes-nobody")) {
      interruptIdle();
    }
  }

  @Override public void allowCoreThreadTimeOut(boolean allow) {
    change(now -> new Limits(now.core(), now.max(), now.keepAliveNanos(), allow));
    if (!is("core-timeout-wakes-nobody")) {
      interruptIdle();
    }
  }

  @Override public boolean prestartCoreThread() {
    return addIdleWorker(!is("prestart-to-max"));
  }

  @Override public boolean isTaskStopped() {
    return Thread.currentThread().isInterrupted()
        || WORKER.get() != null && WORKER.get().interrupted.get();
  }

  @Override public boolean isShutdown() {
    return reached(State.SHUTDOWN);
  }

  @Override public boolean isTerminated() {
    return reached(State.TERMINATED);
  }

  @Override public int getPoolSize() {
    main.lock();
    int size = reached(State.TIDYING) ? 0 : workers.size();
    main.unlock();
    return size;
  }

  @Override public int getQueueSize() {
    return queue.size();
  }

  @Override public int getLargestPoolSize() {
    return under(main, () -> largest);
  }

  @Override public long getCompletedTaskCount() {
    return completed.get();
  }
}
