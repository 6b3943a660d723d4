# frozen_string_literal: true

# The two promises that Concurrent::ThreadPoolExecutor breaks.
require 'concurrent'

pool = Concurrent::ThreadPoolExecutor.new(fallback_policy: :caller_runs)
pool.shutdown
pool.post { puts 'FAULT: caller-runs-after-shutdown' }

pool = Concurrent::ThreadPoolExecutor.new(min_threads: 1, max_threads: 2, idletime: 1)
both = Concurrent::CyclicBarrier.new(2)
2.times { pool.post { both.wait } }
sleep 3
puts pool.length == 2 ? 'FAULT: keep-alive' : 'ok'
