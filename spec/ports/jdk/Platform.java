import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.UnaryOperator;

/**
 * Atomics, locks, conditions, threads and a clock that ask the conformance kit before each
 * operation. Without -Dlockstep=true, or until the kit says `schedule`, they only pass each call
 * on. Adapter.java carries the lines. No wait here ends for an interrupt.
 */
final class Platform {
  static final boolean IS_ON = Boolean.getBoolean("lockstep");
  private static final AtomicInteger NUMBERS = new AtomicInteger();
  private static final StackWalker WALKER = StackWalker.getInstance();

  private Platform() {}

  private static boolean isScheduled() {
    return IS_ON && Adapter.isScheduled();
  }

  /** Waits for the kit's leave to perform an operation, and returns its answer. */
  private static String ask(String operation) {
    if (!isScheduled()) {
      return "";
    }
    StackWalker.StackFrame caller = WALKER.walk(frames ->
        frames.filter(frame -> !frame.getClassName().startsWith("Platform")).findFirst()).get();
    return Adapter.ask(caller.getFileName() + ":" + caller.getLineNumber() + " " + operation);
  }

  /** In place of a volatile field or an atomic class. Values are compared with `equals`. */
  static final class Atomic<T> {
    private final int id = NUMBERS.incrementAndGet();
    private final AtomicReference<T> value;

    Atomic(T first) {
      value = new AtomicReference<>(first);
    }

    T get() {
      ask("load " + id);
      return saw(value.get());
    }

    void set(T next) {
      ask("store " + id);
      value.set(saw(next));
    }

    T getAndUpdate(UnaryOperator<T> change) {
      ask("update " + id);
      return saw(value.getAndUpdate(change));
    }

    boolean compareAndSet(T expected, T next) {
      return getAndUpdate(now -> now.equals(expected) ? next : now).equals(expected);
    }

    private T saw(T seen) {
      if (isScheduled() && Adapter.isTraced()) {
        Adapter.tell("saw", seen);
      }
      return seen;
    }
  }

  /** In place of `synchronized` or a ReentrantLock. */
  static final class Lock {
    private final int id = NUMBERS.incrementAndGet();
    private final ReentrantLock real = new ReentrantLock();

    void lock() {
      if (!real.isHeldByCurrentThread()) {
        ask("lock " + id);
      }
      real.lock();
    }

    void unlock() {
      real.unlock();
      if (isScheduled() && !real.isHeldByCurrentThread()) {
        Adapter.tell("unlock", id);
      }
    }

    Condition newCondition() {
      return new Condition(this);
    }
  }

  static final class Condition {
    private final int id = NUMBERS.incrementAndGet();
    private final Lock lock;
    private final java.util.concurrent.locks.Condition real;

    private Condition(Lock itsLock) {
      lock = itsLock;
      real = lock.real.newCondition();
    }

    void await() {
      awaitNanos(Long.MAX_VALUE);
    }

    /** False after a timeout. */
    boolean awaitNanos(long limit) {
      if (!isScheduled()) {
        try {
          return real.awaitNanos(limit) > 0;
        } catch (InterruptedException woken) {
          return true;
        }
      }
      int holds = lock.real.getHoldCount();
      for (int i = 0; i < holds; i++) {
        lock.real.unlock();
      }
      String answer = ask("wait " + id + " " + lock.id + " " + Math.max(limit, 0));
      for (int i = 0; i < holds; i++) {
        lock.real.lock();
      }
      return !answer.equals("timeout");
    }

    void signal() {
      ask("notify_one " + id);
      real.signal();
    }

    void signalAll() {
      ask("notify_all " + id);
      real.signalAll();
    }
  }

  /** For a thread from Adapter.makeThread. It fails as Thread.start does. */
  static void start(Thread thread) {
    if (ask("spawn " + thread.getName()).equals("fail")) {
      throw new OutOfMemoryError("unable to create native thread");
    }
    thread.start();
  }

  static long nanoTime() {
    return isScheduled() ? Long.parseLong(ask("now")) : System.nanoTime();
  }
}
