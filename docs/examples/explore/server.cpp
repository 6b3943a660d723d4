// An echo server on two threads, which closes a connection that is idle. With no strand, its
// timeout can run beside the handler of a request. The timeout is 0, so that it may come at any
// moment.
#include <asio.hpp>
#include <thread>

using asio::ip::tcp;

struct Connection : std::enable_shared_from_this<Connection> {
  explicit Connection(tcp::socket accepted) : socket(std::move(accepted)) {}

  void serve() {
    idle.expires_after(std::chrono::seconds(0));
    idle.async_wait([this, self = shared_from_this()](asio::error_code error) {
      if (!error) socket.close();
    });
    socket.async_read_some(asio::buffer(bytes), [this, self = shared_from_this()](
                                                    asio::error_code error, std::size_t size) {
      if (!error) asio::write(socket, asio::buffer(bytes, size), error);
    });
  }

  tcp::socket socket;
  asio::steady_timer idle{socket.get_executor()};
  std::array<char, 16> bytes{};
};

int main() {
  asio::io_context io;
#ifdef FIXED
  const auto executor = asio::make_strand(io);
#else
  const auto executor = io.get_executor();
#endif
  tcp::acceptor acceptor(executor, {asio::ip::address_v4::loopback(), 0});
  acceptor.async_accept([](asio::error_code /*error*/, tcp::socket socket) {
    std::make_shared<Connection>(std::move(socket))->serve();
  });
  tcp::socket client(io);
  client.connect(acceptor.local_endpoint());
  const std::jthread first([&] { io.run(); });
  const std::jthread second([&] { io.run(); });
  asio::error_code ignored;
  client.write_some(asio::buffer("ping"), ignored);
}
