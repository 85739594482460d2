#include "models/sample_text.h"
#include "tests/cli/command_line.h"

namespace systola {
namespace {

using testing::HasSubstr;

// A model that has learnt something, so that its perplexity has something to lose.
const std::string& Model() {
  static const std::string kFolder = [] {
    const std::string config =
        Saved("tiny.json",
              R"({"vocab_size": 300, "n_positions": 32, "n_embd": 64, "n_layer": 2, "n_head": 2})");
    JsonOf("train --steps 100 --learning-rate 0.005 --model ", config, " --data ",
           Saved("text.txt", models::SampleText()), " --output ", Scratch("model"));
    return Scratch("model");
  }();
  return kFolder;
}

TEST(Quantize, BenchGivesTheChangeInPerplexityAndOnBothClocks) {
  const std::string bench = "bench --workload decode --quantize int8 --model " + Model();
  const Json json = JsonOf(bench);
  const Json& change = json["quantization"];
  const double stored = change["unquantized_perplexity"];
  EXPECT_LT(stored, 100);  // Guessing gives 300.
  EXPECT_NE(change["perplexity"], stored);
  EXPECT_NEAR(change["perplexity"], stored, 0.02 * stored);
  EXPECT_EQ(change["unquantized_results"][0]["device_value"],
            JsonOf("bench --workload decode --model ", Model())["results"][0]["device_value"]);
  EXPECT_NE(json["results"][0]["device_value"], change["unquantized_results"][0]["device_value"]);
  EXPECT_THAT(Systola(bench).out,
              testing::AllOf(HasSubstr("tokens/s\n\n"), HasSubstr("of modelled time"),
                             testing::Not(HasSubstr("random"))));
}

TEST(Quantize, PerplexityOfRandomWeightsIsSaidToMeanNothing) {
  EXPECT_THAT(
      Systola("bench --workload decode --quantize int8 --model ", Model(), "/config.json").out,
      HasSubstr("means nothing"));
}

TEST(Quantize, PerplexityIsOfYourData) {
  const Json change = JsonOf("bench --workload decode --quantize int8 --model ", Model(),
                             " --data ", Saved("noise.txt", "#~{Q}|Z^`@#~{Q}"))["quantization"];
  EXPECT_LT(change["tokens"], 20);
  EXPECT_GT(change["perplexity"], 300);
}

TEST(Quantize, GenerateStartsAsTheStoredWeightsDo) {
  const std::string generate = "generate --tokens 2 --temperature 0 --prompt 'of th' --model ";
  EXPECT_EQ(JsonOf(generate, Model(), " --quantize int8")["text"],
            JsonOf(generate, Model())["text"]);
}

TEST(Quantize, RefusesWhatItDoesNotApplyTo) {
  ExpectFailure(Systola("bench --quantize int4"), 2, "int8");
  ExpectFailure(Systola("bench --quantize int8 --workload train"), 2, "is for inference");
  ExpectFailure(Systola("bench --data text.txt"), 2, "--quantize");
}

}  // namespace
}  // namespace systola
