// A file of the findings that a project knows of, as one fingerprint on each line.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace lockstep::explore {

/// Fingerprints are compared without regard to letter case or spacing.
class Fingerprints {
 public:
  /// Throws `InputError` with the line and the cause. An empty path gives none.
  static Fingerprints read(const std::string& path);

  /// False if it was there.
  bool add(const std::string& fingerprint);
  [[nodiscard]] bool empty() const { return by_key_.empty(); }
  [[nodiscard]] bool contains(const std::string& fingerprint) const;
  [[nodiscard]] std::vector<std::string> all() const;

 private:
  std::map<std::string, std::string> by_key_;
};

struct BaselineEntry {
  std::string fingerprint;
  std::string comment;
};

/// Adds those that the file lacks, and keeps what it has. Several programs may do so at once.
void add_to_baseline(const std::string& path, const std::vector<BaselineEntry>& entries);

}  // namespace lockstep::explore
