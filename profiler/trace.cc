#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "profiler/outputs.h"

namespace systola::profiler {
namespace {

std::string Microseconds(int64_t nanoseconds) {
  return absl::StrFormat("%d.%03d", nanoseconds / 1000, nanoseconds % 1000);
}

class Trace {
 public:
  explicit Trace(const Json& profile) {
    for (const Json& row : profile["kernels"]) {
      Json args = {{"kernel", row["kernel"]}};
      if (!row.value("source", "").empty()) args["source"] = row["source"];
      kernels_[row["id"].get<int>()] =
          absl::StrFormat(R"("name":%s,"args":%s)", ToText(row["name"]), ToText(args));
    }
  }

  void AddClock(const Json& chart, const std::string& name) {
    ++process_;
    AddMetadata("process_name", 0, {{"name", name}});
    int thread = 0;
    for (const Json& track : chart["tracks"]) AddTrack(track, ++thread);
    const Json& queue = chart["queue"];
    for (size_t i = 0; i < queue.size(); i += 2) {
      Add("C", 0,
          absl::StrFormat(R"("ts":%s,"name":"Queue depth","args":{"batches":%d})",
                          Microseconds(queue[i]), queue[i + 1].get<int64_t>()));
    }
  }

  std::string Finish() const {
    return absl::StrCat(R"({"displayTimeUnit":"ns","traceEvents":[)", events_, "\n]}\n");
  }

 private:
  void Add(std::string_view phase, int thread, std::string_view members) {
    absl::StrAppendFormat(&events_, "%s\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,%s}",
                          events_.empty() ? "" : ",", phase, process_, thread, members);
  }

  void AddMetadata(std::string_view name, int thread, const Json& args) {
    Add("M", thread, absl::StrFormat(R"("name":"%s","args":%s)", name, ToText(args)));
  }

  void AddTrack(const Json& track, int thread) {
    const std::string group = track["group"];
    AddMetadata("thread_name", thread,
                {{"name", absl::StrCat(group, ": ", track["name"].get<std::string>())}});
    AddMetadata("thread_sort_index", thread, {{"sort_index", thread}});
    const Json& spans = track["spans"];
    for (size_t i = 0; i < spans.size(); i += 3) {
      const int name = spans[i + 2];
      Add("X", thread,
          absl::StrFormat(R"("ts":%s,"dur":%s,"cat":"%s",%s)", Microseconds(spans[i]),
                          Microseconds(spans[i + 1]), group,
                          track.contains("labels")
                              ? R"("name":)" + ToText(track["labels"][name]["name"])
                              : kernels_.at(name)));
    }
  }

  absl::flat_hash_map<int, std::string> kernels_;  // By id: the members of its events.
  std::string events_;
  int process_ = 0;
};

}  // namespace

std::string TraceOf(const Json& profile) {
  Trace trace(profile);
  const Json& timelines = profile["timelines"];
  trace.AddClock(timelines["device"],
                 "Device time, modelled for " + profile["chip"].get<std::string>());
  if (timelines.contains("wall")) trace.AddClock(timelines["wall"], "Wall time of the emulator");
  return trace.Finish();
}

}  // namespace systola::profiler
