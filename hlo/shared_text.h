#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace systola::hlo {

// Text that never changes, so that copies and parts of it share its memory. A dump's metadata is
// half of its bytes, and copying that out would take four allocations for each instruction.
class SharedText {
 public:
  SharedText() = default;
  explicit SharedText(std::string text)
      : SharedText(std::make_shared<const std::string>(std::move(text))) {}
  explicit SharedText(std::shared_ptr<const std::string> text)
      : whole_(std::move(text)), view_(*whole_) {}

  std::string_view view() const { return view_; }
  bool empty() const { return view_.empty(); }

  // `part` is empty, or lies within view().
  SharedText Part(std::string_view part) const {
    SharedText text = *this;
    text.view_ = part;
    return text;
  }

  bool operator==(std::string_view other) const { return view_ == other; }

 private:
  std::shared_ptr<const std::string> whole_;
  std::string_view view_;
};

}  // namespace systola::hlo
