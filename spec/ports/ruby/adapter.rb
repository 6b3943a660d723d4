# frozen_string_literal: true

require 'concurrent'

# Concurrent::ThreadPoolExecutor, for `conform`. docs/protocol.md is the protocol.
#
# The pool takes no thread factory, queue or hooks, so a task's body is the only point. Its `kill`
# is not shutdown_now: it neither returns the queued tasks nor lets the running ones finish.
class Adapter
  def initialize
    @lock = Mutex.new
    @mailboxes = {}
    @workers = 0
  end

  def run
    say 'hello 1 caller_runs discard always_grows survives_throw'
    $stdin.each_line do |text|
      first, *rest = text.split
      case first
      when 'ping' then say 'pong'
      when 'pool' then make_pool(*rest)
      else deliver(first, rest)
      end
    end
  end

  private

  def say(line)
    @lock.synchronize do
      $stdout.puts line
      $stdout.flush
    end
  end

  def make_pool(core, max, queue, keep_alive_ms, policy)
    @pool = Concurrent::ThreadPoolExecutor.new(
      min_threads: core.to_i, max_threads: max.to_i, max_queue: queue == 'unbounded' ? 0 : queue.to_i,
      idletime: (keep_alive_ms.to_i / 1000.0).ceil, fallback_policy: policy.to_sym
    )
    say 'ready'
  end

  def deliver(name, command)
    mailbox = @lock.synchronize do
      @mailboxes[name] ||= Queue.new.tap { |queue| Thread.new { serve(name, queue) } }
    end
    mailbox << command
  end

  # Obeys a thread's commands until one is `go`, and returns the word that came with it.
  def serve(name, mailbox)
    Thread.current[:adapter_name] = name
    loop do
      verb, operand = mailbox.pop
      return operand if verb == 'go'

      say "done #{name} #{attempt(verb, operand)}"
    end
  end

  def at(point)
    name, mailbox = @lock.synchronize do
      own = Thread.current[:adapter_name] || "w#{@workers += 1}"
      [own, @mailboxes[own] ||= Queue.new]
    end
    say "at #{name} #{point}"
    serve(name, mailbox)
  end

  def attempt(verb, operand)
    verb == 'counters' ? counters : perform(verb, operand)
  rescue Concurrent::RejectedExecutionError
    'rejected'
  rescue StandardError
    'threw'
  end

  def perform(verb, operand)
    case verb
    when 'execute' then @pool.post { raise 'told to throw' if at("run #{operand}") == 'throw' }
    when 'shutdown' then @pool.shutdown
    when 'await_termination' then @pool.wait_for_termination
    end
    'ok'
  end

  def counters
    [state, @pool.length, @pool.queue_length, @pool.largest_length, @pool.completed_task_count].join(' ')
  end

  def state
    return 'running' if @pool.running?

    @pool.shutdown? ? 'terminated' : 'stopping'
  end
end

Adapter.new.run
$stdout.flush
exit!(0)
