#pragma once

#include <string>
#include <string_view>

namespace systola {

// Three digits and a unit: "12.3 us".
std::string FormatSeconds(double seconds);
// With separators, and a decimal only if it is small: "1,234", "12.3".
std::string FormatRate(double rate);
// Of a share from 0 to 1: "0.04%", "4.2%", "42%".
std::string FormatPercent(double share);
// Names come from the user's file, and must not steer the terminal.
std::string Printable(std::string text);
// Quoted. An apostrophe keeps a spreadsheet from taking it for a formula.
std::string CsvText(std::string_view text);

}  // namespace systola
