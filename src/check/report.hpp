// A run, shown to a person.
#pragma once

#include <string>

#include "check/files.hpp"
#include "check/simulate.hpp"

namespace lockstep::check {

struct Replayed {
  SavedRun run;
  RunResult result;
  sim::detail::Trace trace;

  /// False if the executor has changed since the run was recorded.
  [[nodiscard]] bool fits() const {
    return result.recording.fingerprint == run.recording.fingerprint;
  }
  /// The broken promise in a sentence, or that none broke.
  [[nodiscard]] std::string headline() const;
};

/// The run's bug must already be switched on.
Replayed replay(const SavedRun& run);

/// `program` is how the user calls us. With `every_step`, the table leaves nothing out.
std::string text_report(const Replayed& replayed, const std::string& program,
                        bool every_step = false);

/// One self-contained page. It quotes lines from the library's headers, which are in `source`.
std::string html_report(const Replayed& replayed, const std::string& program,
                        const std::filesystem::path& source);

std::string coverage_report(const Coverage& coverage);

/// For HTML and XML, in text and in quoted attributes.
std::string escape_markup(std::string_view text);

}  // namespace lockstep::check
