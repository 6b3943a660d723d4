// Local, TCP and UDP sockets between the program's own threads.
#pragma once

#include <map>

#include "explore/io/open_file.hpp"
#include "explore/io/socket_address.hpp"

namespace lockstep::explore {

class Socket final : public OpenFile {
 public:
  Socket(int its_family, int its_type, int flags);

  // Each gives 0 or an error, and never waits.
  long bind(SocketAddress address);
  long listen();
  long connect(SocketAddress address);
  long shut_down(int how);
  /// Null if nobody has connected. The caller takes over its reference.
  Socket* accept();
  void pair_with(Socket& other);
  [[nodiscard]] bool has_lost_connection() const { return is_dead_; }

  /// For `SO_SNDBUF` or `SO_RCVBUF`.
  [[nodiscard]] std::size_t buffer_size(int name) const;

  long read(Transfer& transfer) override;
  long write(Transfer& transfer) override;
  [[nodiscard]] bool is_stream() const override { return type == SOCK_STREAM; }
  [[nodiscard]] Instant deadline(bool to_read) const override;
  [[nodiscard]] unsigned events() const override;
  void acquire_readiness() override;
  [[nodiscard]] long readable_bytes() const override;
  void describe(struct stat& about) const override { about.st_mode = S_IFSOCK | ACCESSPERMS; }
  void close() override;

  template <class Value>
  [[nodiscard]] Value option(int level, int name) const {
    Value value{};
    if (const auto found = options.find({level, name}); found != options.end())
      found->second.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  const int family;
  const int type;
  SocketAddress local;
  std::optional<SocketAddress> remote;
  std::map<std::pair<int, int>, std::string> options;
  int error = 0;  ///< For the next call to report.
  bool is_listening = false;
  bool is_connecting = false;  ///< The program has yet to hear that `connect` succeeded.

 private:
  [[nodiscard]] bool is_local() const { return family == AF_UNIX; }
  [[nodiscard]] bool has_connections() const { return type != SOCK_DGRAM; }
  [[nodiscard]] std::size_t capacity() const;
  [[nodiscard]] std::size_t room() const;
  [[nodiscard]] bool is_nearly_full() const;
  [[nodiscard]] bool covers(const SocketAddress& address) const;
  [[nodiscard]] bool keeps_from_binding(const Socket& other, const SocketAddress& address) const;
  /// The one that would take a connection or a message there, or null.
  [[nodiscard]] Socket* find(const SocketAddress& address, long& why_not) const;
  long bind_to_port(SocketAddress address);
  long send_datagram(Transfer& transfer);
  long fail_to_write(const Transfer& transfer);
  void end_input();
  void lose_connection(int cause);
  void reset_at_random();

  bool is_bound_ = false;
  bool was_refused_ = false;  ///< And `connect` has yet to say so.
  bool input_has_ended_ = false;
  bool output_has_ended_ = false;
  bool is_dead_ = false;  ///< Its TCP connection has been reset, or has ended both ways.
  bool peer_has_ended_output_ = false;
  Socket* peer_ = nullptr;
  const void* node_ = nullptr;  ///< The file that a local socket is bound to.
  Channel inbox_;
  std::deque<Socket*> arrivals_;
  View connected_;
};

}  // namespace lockstep::explore
