#include "spec/ports/cpp/lines.hpp"

#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <iterator>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>
#include <utility>

namespace lockstep::port {
namespace {

struct Mailbox {
  std::condition_variable filled;
  std::deque<Words> lines;
};

std::mutex mailboxes_mutex;
std::map<std::string, Mailbox> mailboxes;
int workers_named = 0;
thread_local std::string unsent;

Words read_line() {
  std::string text;
  if (!std::getline(std::cin, text)) std::_Exit(0);  // Clients still wait for commands.
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

std::string addressee(const Words& line) {
  const std::string& first = line.at(0);
  return first == "pool" || first == "ping" || first == "schedule" || first == "abandon" ? ""
                                                                                         : first;
}

std::string serve(bool has_turn);

void deliver(Words line) {
  const std::string name = addressee(line);
  const std::scoped_lock lock(mailboxes_mutex);
  if (!name.empty() && !mailboxes.contains(name)) {
    std::thread([name] {
      me = name;
      serve(/*has_turn=*/false);
    }).detach();
  }
  Mailbox& mailbox = mailboxes[name];
  mailbox.lines.push_back(std::move(line));
  mailbox.filled.notify_one();
}

/// The thread that has the turn reads the next line itself, which is usually its own.
Words next_line(bool has_turn) {
  for (; has_turn; has_turn = !is_scheduled) {
    Words line = read_line();
    if (addressee(line) == me) return line;
    deliver(std::move(line));
  }
  std::unique_lock lock(mailboxes_mutex);
  Mailbox& mine = mailboxes[me];
  mine.filled.wait(lock, [&] { return !mine.lines.empty(); });
  Words line = std::move(mine.lines.front());
  mine.lines.pop_front();
  return line;
}

/// Obeys this thread's commands until one is `go`.
std::string serve(bool has_turn) {
  for (;; has_turn = is_scheduled) {
    Words line = next_line(has_turn);
    line.resize(3);
    if (line[1] == "go") return line[2];
    const std::string result = perform(line[1], line[2]);
    say(("done " + me + ' ').append(result));
  }
}

}  // namespace

// A pipe takes a write of this size whole.
void say(const std::string& line) {
  const std::string text = std::exchange(unsent, "") + line + '\n';
  if (write(STDOUT_FILENO, text.data(), text.size()) != std::ssize(text)) std::_Exit(0);
}

Words next_line_for_reader() { return next_line(/*has_turn=*/true); }

std::string at(const std::string& point) {
  if (me.empty()) return "";
  say("at " + me + ' ' + point);
  return serve(is_scheduled);
}

std::string ask(const std::string& operation, std::source_location where) {
  if (me.empty()) return "";
  const std::string_view file = where.file_name();
  say("ask " + me + ' ' + std::string(file.substr(file.rfind('/') + 1)) + ':' +
      std::to_string(where.line()) + ' ' + operation);
  return serve(/*has_turn=*/true);
}

void tell(const char* what, const std::string& text) {
  if (!me.empty()) unsent += what + (' ' + me) + ' ' + text + '\n';
}

std::string new_worker() {
  const std::scoped_lock lock(mailboxes_mutex);
  std::string name = 'w' + std::to_string(++workers_named);
  mailboxes[name];
  return name;
}

void await_first_turn() { serve(/*has_turn=*/false); }

void end_worker() {
  std::unique_lock lock(mailboxes_mutex);
  mailboxes.erase(me);
  lock.unlock();
  if (!is_scheduled) return;
  say("end " + me);
  deliver(read_line());
}

}  // namespace lockstep::port
