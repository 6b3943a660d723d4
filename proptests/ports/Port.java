import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A second pool, written from docs/porting.md, to test the conformance kit with. With no argument
 * it is right. An argument switches on one ordinary mistake.
 */
public final class Port implements Adapter.Pool {
  private enum State { RUNNING, SHUTDOWN, STOP, TIDYING, TERMINATED }

  private enum Added { STARTED, REFUSED, BACKED_OUT, NO_THREAD }

  private record Word(State state, int count) {}

  private static String mistake = "";

  private final Object wordLock = new Object();
  private volatile Word word = new Word(State.RUNNING, 0);
  private final ReentrantLock main = new ReentrantLock();
  private final Condition ended = main.newCondition();
  private final Set<Worker> workers = new HashSet<>();
  private final AtomicInteger completed = new AtomicInteger();
  private final BlockingQueue<Runnable> queue;
  private final String policy;
  private volatile int core;
  private volatile int max;
  private volatile int largest;
  private volatile long keepAliveNanos;
  private volatile boolean coreTimesOut;

  private Port(Adapter.Settings settings) {
    core = settings.core();
    max = settings.max();
    policy = settings.policy();
    int capacity = settings.capacity();
    queue = Adapter.makeQueue(is("queue-one-too-long") && capacity == 2 ? 3 : capacity);
    keepAliveNanos = settings.keepAliveMs() * (is("keep-alive-zero") ? 0
        : is("keep-alive-short") ? 1000 : is("keep-alive-long") ? 1_000_000_000 : 1_000_000);
  }

  public static void main(String[] args) throws IOException {
    mistake = args.length > 0 ? args[0] : "";
    Adapter.run("hand_off caller_runs discard discard_oldest core_timeout shutdown_now futures"
        + " remove setters timeouts hooks factory queue", Port::new);
  }

  private static boolean is(String name) {
    return mistake.equals(name);
  }

  private boolean swap(Word seen, State state, int count) {
    synchronized (wordLock) {
      boolean same = word.equals(seen);
      word = same ? new Word(state, count) : word;
      return same;
    }
  }

  private void giveSlotBack() {
    synchronized (wordLock) {
      word = new Word(word.state(), word.count() - 1);
    }
  }

  private void advance(State target) {
    synchronized (wordLock) {
      if (!reached(target) || is("state-goes-back")) {
        word = new Word(target, word.count());
      }
    }
  }

  private boolean reached(State state) {
    return word.state().compareTo(state) >= 0;
  }

  private void locked(Runnable action) {
    main.lock();
    try {
      action.run();
    } finally {
      main.unlock();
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
    if (word.count() < (is("grows-before-queueing") ? max : core)
        && addWorkerFor(task, !is("grows-before-queueing"))) {
      return true;
    }
    if (isShutdown() || !queue.offer(task)) {
      return addWorkerFor(task, false);
    }
    Word seen = word;
    if (seen.state() != State.RUNNING && !is("no-recheck") && takeBack(task)) {
      return false;
    }
    if (seen.count() == 0 && !is("no-fallback")
        && addWorker(null, false) == Added.NO_THREAD && word.count() == 0) {
      boolean isOurs = takeBack(task);
      failQueue();
      return !isOurs;
    }
    return true;
  }

  private boolean addWorkerFor(Runnable task, boolean toCore) {
    Added added = addWorker(task, toCore);
    boolean gaveSlotBack = added == Added.BACKED_OUT || added == Added.NO_THREAD;
    if (gaveSlotBack && !is("back-out-strands") && word.count() == 0 && !queue.isEmpty()) {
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
    for (Runnable task; word.count() == 0 && (task = queue.poll()) != null;) {
      Adapter.at("failed " + Adapter.nameOf(task));
      drop(task);
    }
    tryTerminate();
  }

  private boolean reserve(boolean hasTask, boolean toCore) {
    while (true) {
      Word seen = word;
      boolean admits = seen.state() == State.RUNNING || seen.state() == State.SHUTDOWN
          && !hasTask && !is("no-drainer") && !queue.isEmpty();
      if (!admits || seen.count() >= (toCore ? core : max) + (is("one-worker-too-many") ? 1 : 0)) {
        return false;
      }
      if (swap(seen, seen.state(), seen.count() + 1)) {
        return true;
      }
    }
  }

  private boolean join(Worker worker, boolean hasTask) {
    main.lock();
    boolean may = !isShutdown() || !reached(State.STOP) && !hasTask;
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
    try {
      worker.thread = Adapter.makeThread(() -> worker.work(first));
    } catch (IllegalStateException refused) {
      worker.thread = null;
    }
    if (worker.thread != null && join(worker, first != null)) {
      worker.thread.start();
      return Added.STARTED;
    }
    if (!is("failed-start-keeps-slot")) {
      giveSlotBack();
    }
    if (!is("failed-start-never-terminates")) {
      tryTerminate();
    }
    return worker.thread == null ? Added.NO_THREAD : Added.BACKED_OUT;
  }

  private final class Worker {
    private Thread thread;
    private boolean busy = true;

    synchronized void setBusy(boolean now) {
      busy = now;
    }

    synchronized boolean interruptIfIdle() {
      boolean idle = !busy || is("interrupts-busy-workers")
          || is("reentrant-worker-lock") && thread == Thread.currentThread();
      if (idle) {
        thread.interrupt();
      }
      return idle;
    }

    void work(Runnable first) {
      setBusy(false);
      Runnable task = first;
      while (exit(runTasks(task))) {
        task = null;
      }
    }

    /** True if an exception ended the worker. */
    private boolean runTasks(Runnable first) {
      for (Runnable task = first; task != null || (task = getTask()) != null; task = null) {
        setBusy(true);
        if (!is("stale-interrupt")) {
          Thread.interrupted();
        }
        if (reached(State.STOP) && !is("stop-is-cleared")) {
          thread.interrupt();
        }
        try {
          Adapter.pass("before " + Adapter.nameOf(task));
          try {
            task.run();
          } finally {
            Adapter.pass("after " + Adapter.nameOf(task));
          }
        } catch (IllegalStateException thrown) {
          completed.addAndGet(is("throw-not-counted") ? -1 : 0);
          drop(task);
          return true;
        } finally {
          completed.incrementAndGet();
          setBusy(false);
        }
      }
      return false;
    }

    /** True if this thread goes on as its own replacement. */
    private boolean exit(boolean abrupt) {
      if (abrupt) {
        giveSlotBack();
      }
      locked(() -> workers.remove(this));
      tryTerminate();
      Word seen = word;
      int least = coreTimesOut ? 0 : core;
      boolean needed = abrupt ? !is("killed-worker-not-replaced") : seen.count() < least
          || seen.count() == 0 && !is("no-minimum-one") && !queue.isEmpty();
      if (reached(State.STOP) || !needed || addWorker(null, false) != Added.NO_THREAD
          || !reserve(false, false)) {
        return false;
      }
      if (join(this, false)) {
        return true;
      }
      giveSlotBack();
      tryTerminate();
      return false;
    }
  }

  private Runnable getTask() {
    for (boolean timedOut = false;;) {
      Word seen = word;
      if (seen.state() != State.RUNNING && (seen.state() != State.SHUTDOWN || queue.isEmpty())) {
        giveSlotBack();
        return null;
      }
      boolean timed = coreTimesOut || seen.count() > core || is("core-times-out");
      boolean surplus = timed && timedOut || seen.count() > max && !is("max-ignored-when-lowered");
      if (surplus && (seen.count() > 1 || queue.isEmpty())) {
        if (swap(seen, seen.state(), seen.count() - 1)) {
          return null;
        }
        continue;
      }
      try {
        if (is("last-in-first-out") && queue.size() > 1) {
          Runnable last = new ArrayList<>(queue).get(queue.size() - 1);
          return queue.remove(last) ? last : getTask();
        }
        Runnable task = timed ? queue.poll(keepAliveNanos, TimeUnit.NANOSECONDS) : queue.take();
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
    for (Word seen = word; !reached(State.TIDYING); seen = word) {
      if (seen.state() == State.RUNNING || seen.state() == State.SHUTDOWN && !queue.isEmpty()) {
        return;
      }
      if (seen.count() > 0 && !is("terminates-with-workers")) {
        if (!is("interrupt-not-passed-on")) {
          locked(() -> workers.stream().anyMatch(Worker::interruptIfIdle));
        }
        return;
      }
      if (seen.state().compareTo(State.TIDYING) < 0 && swap(seen, State.TIDYING, seen.count())) {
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
          .forEach(worker -> worker.thread.interrupt());
    });
    List<Runnable> drained = new ArrayList<>();
    queue.drainTo(drained);
    drained.forEach(Port::drop);
    tryTerminate();
    return is("drained-tasks-lost") ? List.of() : drained;
  }

  @Override public boolean awaitTermination(long time, TimeUnit unit) throws InterruptedException {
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

  private synchronized void setSizes(int newCore, int newMax) {
    if (newMax < 1 || newCore > newMax && !is("core-above-max")) {
      throw new IllegalArgumentException();
    }
    core = newCore;
    max = newMax;
  }

  @Override public void setCorePoolSize(int size) {
    int rise;
    synchronized (this) {
      rise = size - core;
      setSizes(size, max);
    }
    if (word.count() > size && !is("lower-core-wakes-nobody")) {
      interruptIdle();
    }
    int left = is("raise-core-starts-nobody") ? 0 : Math.min(rise, queue.size());
    while (left-- > 0 && addIdleWorker(true)) {
      left = queue.isEmpty() ? 0 : left;
    }
  }

  @Override public void setMaximumPoolSize(int size) {
    synchronized (this) {
      setSizes(core, size);
    }
    if (word.count() > size && !is("lower-max-wakes-nobody")) {
      interruptIdle();
    }
  }

  @Override public void setKeepAliveTime(long time, TimeUnit unit) {
    keepAliveNanos = unit.toNanos(time);
    if (!is("keep-alive-wakes-nobody")) {
      interruptIdle();
    }
  }

  @Override public void allowCoreThreadTimeOut(boolean allow) {
    coreTimesOut = allow;
    if (!is("core-timeout-wakes-nobody")) {
      interruptIdle();
    }
  }

  @Override public boolean prestartCoreThread() {
    return addIdleWorker(!is("prestart-to-max"));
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
    return largest;
  }

  @Override public long getCompletedTaskCount() {
    return completed.get();
  }
}
