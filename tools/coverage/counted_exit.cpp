// gcov writes its counts in exit(), which a server skips when its shutdown runs out of time.

extern "C" {

void __gcov_dump();
[[noreturn]] void __real__Exit(int status);

[[noreturn]] void __wrap__Exit(int status) {
  __gcov_dump();
  __real__Exit(status);
}
}
