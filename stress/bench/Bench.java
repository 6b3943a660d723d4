import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The loads on the JDK's pool. Reads one on each line, and prints its two times a task. */
public final class Bench {
  private static final int FLOOD = 0;
  private static final int LATENCY = 3;
  private static final int TIMERS_ADD = 8;
  private static final int TIMERS_CANCEL = 9;
  private static final int THEN_CHAIN = 13;
  private static final int WHEN_ALL = 15;
  private static final int WITH_TIMEOUT = 16;
  private static final int BOUNDED = 1;
  private static final int HAND_OFF = 2;
  private static final int PRIORITY = 3;
  private static final int BOUNDED_CAPACITY = 1024;
  private static final int WARM_UP_RUNS = 2;

  private record Load(
      int shape, int producers, int workers, int tasks, int taskNanos, int bursts, int queue) {}

  /** The highest priority first, and in order of arrival among equals. */
  private record Ranked(Runnable task, int number) implements Runnable, Comparable<Ranked> {
    @Override
    public void run() {
      task.run();
    }

    @Override
    public int compareTo(Ranked other) {
      int order = Integer.compare(other.number % 16, number % 16);
      return order != 0 ? order : Integer.compare(number, other.number);
    }
  }

  private Bench() {}

  public static void main(String[] args) throws Exception {
    BufferedReader in =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Set<Load> warm = new HashSet<>();
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      int[] n = Arrays.stream(line.split(" ")).mapToInt(Integer::parseInt).toArray();
      Load load = new Load(n[0], n[1], n[2], n[3], n[4], n[5], n[6]);
      for (int runs = warm.add(load) ? WARM_UP_RUNS : 0; runs > 0; runs--) {
        measure(load);
      }
      long before = processorNanos();
      double elapsed = measure(load);
      System.out.println(elapsed + " " + (double) (processorNanos() - before) / load.tasks());
    }
  }

  private static long processorNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO).toNanos();
  }

  private static double timers(Load load) {
    var pool = new ScheduledThreadPoolExecutor(1);
    pool.setRemoveOnCancelPolicy(true);
    Random random = new Random(1);
    List<Future<?>> pending = new ArrayList<>(load.tasks());
    long hour = TimeUnit.HOURS.toMicros(1);
    long start = System.nanoTime();
    for (int i = 0; i < load.tasks(); i++) {
      pending.add(pool.schedule(() -> { }, hour + random.nextLong(hour), TimeUnit.MICROSECONDS));
    }
    long adding = System.nanoTime() - start;
    Collections.shuffle(pending, random);
    start = System.nanoTime();
    pending.forEach(timer -> timer.cancel(false));
    long cancelling = System.nanoTime() - start;
    pool.shutdown();
    return (double) (load.shape() == TIMERS_ADD ? adding : cancelling) / load.tasks();
  }

  private static double composed(Load load) {
    List<CompletableFuture<Integer>> futures = new ArrayList<>(load.tasks());
    for (int i = 0; i < load.tasks(); i++) {
      futures.add(new CompletableFuture<>());
    }
    long start = System.nanoTime();
    CompletableFuture<?> last = futures.get(load.tasks() - 1);
    if (load.shape() == WHEN_ALL) {
      last = CompletableFuture.allOf(futures.toArray(CompletableFuture<?>[]::new))
          .thenApply(done -> futures.stream().map(CompletableFuture::join).toList());
    } else {
      futures.forEach(future -> future.orTimeout(1, TimeUnit.HOURS));
    }
    futures.forEach(future -> future.complete(1));
    last.join();
    return (double) (System.nanoTime() - start) / load.tasks();
  }

  private static ThreadPoolExecutor pool(Load load) {
    int size = load.workers();
    return switch (load.queue()) {
      case BOUNDED -> new ThreadPoolExecutor(size, size, 1, TimeUnit.MINUTES,
          new ArrayBlockingQueue<>(BOUNDED_CAPACITY), Bench::waitForRoom);
      case HAND_OFF -> new ThreadPoolExecutor(0, size, 1, TimeUnit.MINUTES,
          new SynchronousQueue<>(), new ThreadPoolExecutor.CallerRunsPolicy());
      case PRIORITY -> new ThreadPoolExecutor(size, size, 1, TimeUnit.MINUTES,
          new PriorityBlockingQueue<>());
      default -> new ThreadPoolExecutor(size, size, 1, TimeUnit.MINUTES,
          new LinkedBlockingQueue<>());
    };
  }

  private static void waitForRoom(Runnable task, ThreadPoolExecutor pool) {
    try {
      pool.getQueue().put(task);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static double measure(Load load) throws Exception {
    if (load.shape() == TIMERS_ADD || load.shape() == TIMERS_CANCEL) {
      return timers(load);
    }
    if (load.shape() == WHEN_ALL || load.shape() == WITH_TIMEOUT) {
      return composed(load);
    }
    ThreadPoolExecutor pool = pool(load);
    try {
      burst(pool, new Load(FLOOD, 1, 0, 1000, 0, 1, load.queue()));
      if (load.shape() == LATENCY) {
        return latency(pool, load);
      }
      long start = System.nanoTime();
      if (load.shape() == FLOOD) {
        for (int i = 0; i < load.bursts(); i++) {
          burst(pool, load);
        }
      } else if (load.shape() == THEN_CHAIN) {
        runChain(pool, load.tasks());
      } else {
        for (int i = 0; i < load.tasks(); i++) {
          pool.submit(() -> 1).get();
        }
      }
      return (double) (System.nanoTime() - start) / load.tasks();
    } finally {
      pool.shutdown();
      pool.awaitTermination(1, TimeUnit.MINUTES);
    }
  }

  private static void runChain(ThreadPoolExecutor pool, int steps) {
    var first = new CompletableFuture<Integer>();
    var last = first;
    for (int i = 0; i < steps; i++) {
      last = last.thenApplyAsync(value -> value + 1, pool);
    }
    first.complete(0);
    last.join();
  }

  private static void burst(ThreadPoolExecutor pool, Load load) throws InterruptedException {
    int tasks = load.tasks() / load.bursts();
    AtomicInteger left = new AtomicInteger(tasks);
    CountDownLatch done = new CountDownLatch(1);
    Runnable task = () -> {
      workFor(load.taskNanos());
      if (left.decrementAndGet() == 0) {
        done.countDown();
      }
    };
    Runnable produce = () -> {
      for (int i = 0; i < tasks / load.producers(); i++) {
        pool.execute(load.queue() == PRIORITY ? new Ranked(task, i) : task);
      }
    };
    for (int i = 1; i < load.producers(); i++) {
      new Thread(produce).start();
    }
    produce.run();
    done.await();
  }

  private static double latency(ThreadPoolExecutor pool, Load load) throws Exception {
    long[] delays = new long[load.tasks()];
    for (int i = 0; i < delays.length; i++) {
      workFor(load.taskNanos());
      long start = System.nanoTime();
      delays[i] = pool.submit(() -> System.nanoTime() - start).get();
    }
    Arrays.sort(delays);
    return delays[delays.length * 99 / 100];
  }

  private static void workFor(int nanos) {
    if (nanos > 0) {
      long start = System.nanoTime();
      while (System.nanoTime() - start < nanos) {
        Thread.onSpinWait();
      }
    }
  }
}
