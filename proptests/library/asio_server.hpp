// A server on loopback with strands, timeouts and a graceful stop, and its clients.
#pragma once

#include <array>
#include <utility>  // Asio 1.22 uses it and does not include it.
// clang-format off
#include <asio.hpp>
#include "lockstep/asio.hpp"
// clang-format on

namespace lockstep::tests {

/// Answers each byte with the number of requests so far, and closes a connection that stays idle.
class CountingServer {
  using Tcp = asio::ip::tcp;

 public:
  /// The n-th connection may be idle for the n-th of `limits`.
  CountingServer(const AnyPool& pool, std::vector<std::chrono::milliseconds> limits)
      : counter_(pool), context_(pool) {
    asio::co_spawn(acceptor_.get_executor(), accept_all(std::move(limits), std::move(all_ended_)),
                   asio::detached);
  }

  [[nodiscard]] Tcp::socket connect() {
    Tcp::socket client(context_);
    client.connect(address_);
    return client;
  }

  /// Takes no more connections, and waits for those that are open. Gives the number of requests.
  int stop() {
    asio::post(acceptor_.get_executor(), [this] { acceptor_.close(); });
    ended_.wait();
    return counter_.submit([this] { return requests_; }).get();
  }

 private:
  /// Each session has a copy of `alive`, whose future is cancelled when the last is gone.
  asio::awaitable<void> accept_all(std::vector<std::chrono::milliseconds> limits,
                                   Promise<void> alive) {
    for (std::size_t number = 0;; ++number) {
      const auto socket = std::make_shared<Tcp::socket>(asio::make_strand(context_));
      co_await acceptor_.async_accept(*socket, asio::use_awaitable);
      asio::co_spawn(socket->get_executor(), serve(socket, limits.at(number), alive),
                     asio::detached);
    }
  }

  asio::awaitable<void> serve(std::shared_ptr<Tcp::socket> socket, std::chrono::milliseconds limit,
                              Promise<void> /*alive*/) {
    asio::steady_timer idle(socket->get_executor());
    for (char byte = 0;;) {
      idle.expires_after(limit);
      idle.async_wait([socket](const asio::error_code& cancelled) {
        if (!cancelled) socket->close();
      });
      co_await asio::async_read(*socket, asio::buffer(&byte, 1), asio::use_awaitable);
      idle.cancel();
      counter_.execute([this, socket] {
        const auto answer = std::make_shared<char>(++requests_);
        asio::post(socket->get_executor(), [socket, answer] {
          asio::async_write(*socket, asio::buffer(answer.get(), 1), [socket, answer](auto&&...) {});
        });
      });
    }
  }

  int requests_ = 0;  ///< Only the tasks of `counter_` touch it.
  Strand counter_;
  Promise<void> all_ended_;
  Future<void> ended_ = all_ended_.future();
  AsioContext context_;
  Tcp::acceptor acceptor_{asio::make_strand(context_), {asio::ip::address_v4::loopback(), 0}};
  Tcp::endpoint address_ = acceptor_.local_endpoint();
};

inline std::array<RejectionHandler, 5> every_policy() {
  return {policy::abort(), policy::caller_runs(), policy::discard(), policy::discard_oldest(),
          policy::block()};
}

/// One client makes `requests` while other tasks keep the pool full, and another says nothing.
/// True if each answer is right, the silent client is cut off, and no error is reported.
inline bool serves_under(RejectionHandler policy, char requests) {
  using namespace std::chrono_literals;
  std::atomic<bool> is_right = true;
  {
    ThreadPoolExecutor pool(
        {.core_pool_size = 2,
         .queue_capacity = 1,
         .rejection_handler = std::move(policy),
         .error_handler = [&](const std::exception_ptr&) { is_right = false; }});
    CountingServer server(pool, {1h, 2ms});
    auto talking = server.connect();
    auto silent = server.connect();
    char byte = 0;
    for (char request = 1; request <= requests; ++request) {
      asio::write(talking, asio::buffer(&request, 1));
      for (int i = 0; i < 2; ++i) detail::attempt([&] { pool.execute([] {}); });
      asio::read(talking, asio::buffer(&byte, 1));
      if (byte != request) is_right = false;
    }
    asio::error_code end;
    asio::read(silent, asio::buffer(&byte, 1), end);
    talking.close();
    if (end != asio::error::eof || server.stop() != requests) is_right = false;
  }
  return is_right;
}

}  // namespace lockstep::tests
