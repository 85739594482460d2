#include "cli/flags.h"

#include <iomanip>
#include <iostream>
#include <sstream>
#include <utility>

#include "CLI/CLI.hpp"
#include "base/version.h"
#include "cli/command.h"

namespace systola::cli {
namespace {

// Last first, as CLI11 takes them. It would give `--prompt=` the next flag as its value, so an
// empty value becomes an argument of its own.
std::vector<std::string> Arguments(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    std::string argument = argv[i];
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) {
      argument.pop_back();
      arguments.emplace_back();
    }
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

std::variant<Command*, int> Complete(Command& command, CLI::App& parsed) {
  Flags flags(parsed);
  if (const absl::Status filled = command.FillInFlags(flags); !filled.ok()) {
    std::cerr << filled.message() << '\n';
    return kFailure;
  }
  for (const CLI::Option* option : parsed.get_options()) {
    if (option->count() > 0) command.options.given.insert(option->get_name());
  }
  return &command;
}

}  // namespace

Flag& Flag::Required() {
  option_.required();
  return *this;
}

// Unlike CLI::Range, it refuses NaN, and its help text is short.
Flag& Flag::Between(double least, double most) {
  option_.check([least, most](const std::string& text) -> std::string {
    double value = 0;
    if (CLI::detail::lexical_cast(text, value) && value >= least && value <= most) return "";
    std::ostringstream message;
    message << std::setprecision(12) << text << " is not a number from " << least << " to " << most;
    return message.str();
  });
  return *this;
}

Flag& Flag::OneOf(std::vector<std::string> names) {
  option_.transform(CLI::IsMember(std::move(names), CLI::ignore_case));
  return *this;
}

Flag& Flag::Needs(const std::string& other) {
  option_.needs(other);
  return *this;
}

Flag& Flag::Excludes(const std::string& other) {
  option_.excludes(other);
  return *this;
}

Flag Flags::Switch(const std::string& name, bool* field, const std::string& help) {
  return Flag(*command_.add_flag(name, *field, help));
}

Flag Flags::Value(const std::string& name, const std::string& value_name, Field field,
                  const std::string& help) {
  CLI::Option* option =
      std::visit([&](auto* target) { return command_.add_option(name, *target, help); }, field);
  return Flag(*option->type_name(value_name)->allow_extra_args(false));
}

Flags Flags::AtLeastOne(const std::string& title) {
  return Flags(*command_.add_option_group(title)->require_option());
}

std::vector<std::string> Flags::Names() const {
  std::vector<std::string> names;
  for (const CLI::Option* option : command_.get_options())
    names.push_back(option->get_single_name());
  return names;
}

absl::Status Flags::SetUnlessGiven(const std::string& name,
                                   const std::vector<std::string>& values) {
  try {
    CLI::Option* option = command_.get_option("--" + name);
    if (option->count() == 0) option->add_result(values)->run_callback();
    return absl::OkStatus();
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

std::variant<Command*, int> ParseCommandLine(std::span<const std::unique_ptr<Command>> commands,
                                             int argc, char** argv) {
  CLI::App app("Systola, a TPU in software: values and device time for XLA HLO.", "systola");
  app.require_subcommand(1);
  app.footer("Example: systola run examples/mlp.hlo\n\nEvery command has its own --help.");
  app.set_version_flag("--version", "systola " + std::string(kVersion));
  Command* named = nullptr;
  for (const std::unique_ptr<Command>& command : commands) {
    const Command::Help help = command->help();
    CLI::App* subcommand = app.add_subcommand(help.name, help.purpose);
    subcommand->footer("Example: systola " + help.name + " " + help.example);
    subcommand->callback([&named, &command] { named = command.get(); });
    Flags flags(*subcommand);
    flags.Switch("--json", &command->options.json, "Print one JSON object");
    command->AddFlags(flags);
  }
  // The Python package's `systola` answers this one itself, and starts this binary for the rest.
  const CLI::App* zoo =
      app.add_subcommand("zoo", "List, run, train or estimate well-known models")->disabled();
  if (argc > 1 && argv[1] == zoo->get_name()) {
    std::cerr << "error: `zoo` is a command of the Python package, and this is the binary alone\n"
                 "hint: pip install \".[zoo]\" in Systola's checkout, and run the `systola` that "
                 "it installs\n";
    return kBadUsage;
  }
  try {
    app.parse(Arguments(argc, argv));
    return Complete(*named, *app.get_subcommands()[0]);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    if (argc == 1) {
      std::cerr << app.help();
    } else if (chosen.empty()) {
      std::cerr << "error: '" << argv[1] << "' is not a command\nhint: see `systola --help`\n";
    } else {
      std::cerr << "error: " << error.what() << "\nhint: see `systola " << chosen[0]->get_name()
                << " --help`\n";
    }
    return kBadUsage;
  }
}

}  // namespace systola::cli
