#include "app/cli/mistakes.h"

#include <fmt/format.h>

#include "core/base/util/text.h"

namespace assay {
namespace {

std::vector<std::string> flags_of(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional() && !option->get_group().empty())
      flags.push_back(option->get_name());
  }
  return flags;
}

std::vector<std::string> commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty()) names.push_back(command->get_name());
  }
  return names;
}

std::string explain_extra(const CLI::App& command, const std::string& word) {
  const std::string& name = command.get_name();
  if (word.starts_with('-')) {
    const std::string flag = word.substr(0, word.find('='));
    if (!command.get_parent())
      return fmt::format("{:?} is not a flag of assay itself: flags follow the command", flag);
    return fmt::format("{} has no flag {:?}{}", name, flag, suggestion(flag, flags_of(command)));
  }
  if (command.get_parent())
    return fmt::format("{} takes no further word, such as {:?}", name, word);
  return fmt::format("there is no command {:?}{}", word, suggestion(word, commands_of(command)));
}

}  // namespace

std::string explain_mistake(const CLI::App* app, const CLI::Error& error) {
  const CLI::App* command = app;
  if (app->remaining().empty() && !app->get_subcommands().empty())
    command = app->get_subcommands().front();
  std::vector<std::string> extras = command->remaining();
  std::erase(extras, "--");
  return fmt::format("assay: {}\nSee: assay {}--help\n",
                     extras.empty() ? error.what() : explain_extra(*command, extras.front()),
                     command == app ? "" : command->get_name() + " ");
}

}  // namespace assay
