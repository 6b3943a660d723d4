// A run, shown to a person.
#pragma once

#include <string>

#include "check/run/replay.hpp"

namespace lockstep::check {

/// The broken promise in a sentence, or that none broke.
std::string headline(const RunResult& result);

/// `program` is how the user calls us. With `every_step`, the table leaves nothing out.
std::string text_report(const Replayed& replayed, const std::string& program,
                        bool every_step = false);

/// One self-contained page. It quotes lines from the library's headers, which are in `source`.
std::string html_report(const Replayed& replayed, const std::string& program,
                        const std::filesystem::path& source);

std::string coverage_report(const Coverage& coverage);

}  // namespace lockstep::check
