// A child that misbehaves in one way, which its argument names. It prints a
// line once it has done so.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ctime>
#include <map>
#include <string>

namespace {

// Should a test fail, none of its processes stays for longer.
constexpr int kLifeSeconds = 60;

void Ready() { dprintf(STDOUT_FILENO, "%d\n", getpid()); }

[[noreturn]] void Linger() {
  sleep(kLifeSeconds);
  _exit(0);
}

// Returns in a new process, in its own session. The old one lingers.
void MoveToNewSession() {
  if (fork() != 0) Linger();
  setsid();
}

// Returns in a new process. The old one exits.
void Hop() {
  if (fork() != 0) _exit(0);
}

void IgnoreSigterm() { std::signal(SIGTERM, SIG_IGN); }

// Has a new pid by the time that anyone has read its old one.
template <bool kLeavesItsGroup>
void KeepHopping() {
  IgnoreSigterm();
  MoveToNewSession();
  Ready();
  for (const time_t end = time(nullptr) + kLifeSeconds; time(nullptr) < end;) {
    Hop();
    if (kLeavesItsGroup) setsid();
  }
  _exit(0);
}

template <int kSignal>
void SignalKeeper() {
  const pid_t keeper = getppid();
  MoveToNewSession();
  kill(keeper, kSignal);
  Ready();
}

void Misbehave(const std::string& way) {
  const std::map<std::string, void (*)()> ways = {
      {"lingers", Ready},
      {"calls_setsid",
       [] {
         MoveToNewSession();
         Ready();
       }},
      {"ignores_sigterm",
       [] {
         IgnoreSigterm();
         MoveToNewSession();
         Ready();
       }},
      {"forks_twice",
       [] {
         MoveToNewSession();
         Hop();
         Ready();
       }},
      {"keeps_forking",
       [] {
         IgnoreSigterm();
         Ready();
         for (int i = 0; i < 400 && fork() != 0; ++i) usleep(4000);
         setsid();
       }},
      {"keeps_hopping", KeepHopping<false>},
      {"keeps_hopping_sessions", KeepHopping<true>},
      {"stops_itself",
       [] {
         Ready();
         raise(SIGSTOP);
       }},
      {"closes_stdout",
       [] {
         Ready();
         close(STDOUT_FILENO);
         close(STDERR_FILENO);
       }},
      {"kills_keeper", SignalKeeper<SIGKILL>},
      {"interrupts_keeper", SignalKeeper<SIGINT>},
  };
  ways.at(way)();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  Misbehave(argv[1]);
  Linger();
}
