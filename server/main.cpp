#include "server/cli/command_line.hpp"

int main(int argc, char** argv) { return gyre::cli::run({argv + 1, argv + argc}); }
