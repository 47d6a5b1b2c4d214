// Parts: steps that clients take, each a letter and the bytes that go with it.

#include <vector>

#include "server/auth/jwt.hpp"
#include "tests/fuzz/offline_node.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {

void fuzz_session(std::string_view input) {
  constexpr int kMaxSteps = 64;
  OfflineNode node;
  std::vector<Peer*> peers{&node.accept()};
  for (int count = 0; count < kMaxSteps && !input.empty(); ++count) {
    const std::string_view step = take_part(input);
    if (step.empty()) continue;
    const std::string_view bytes = step.substr(1);
    Peer& peer = *peers.back();
    switch (step.front()) {
      case 'u':
        peer.upgrade(bytes);
        break;
      case 't':
        peer.send_frame(Peer::kText, bytes);
        break;
      case 'b':
        peer.send_frame(Peer::kBinary, bytes);
        break;
      case 'f':  // Any frame: its first byte, then its payload.
        if (!bytes.empty()) peer.send_frame(bytes.front(), bytes.substr(1));
        break;
      case 'k': {  // A command, in which the claims between two bars become a signed token.
        std::string_view rest = bytes;
        std::string command{take_part(rest, "|")};
        command += sign_token(take_part(rest, "|"), kTokenSecret);
        peer.send_frame(Peer::kText, command.append(rest));
        break;
      }
      case 'e': {  // A command, in which the map between two bars becomes its epoch.
        std::string_view rest = bytes;
        std::string command{take_part(rest, "|")};
        command += node.epoch_of_map(take_part(rest, "|"));
        peer.send_frame(Peer::kText, command.append(rest));
        break;
      }
      case 'w':  // Ten seconds pass.
        node.pass(std::chrono::seconds{10});
        break;
      case 's':
        peer.toggle_stall();
        break;
      case 'x':
        peer.hang_up();
        break;
      case 'n':  // A new connection takes the next steps.
        peers.push_back(&node.accept());
        break;
      case 'o':  // The first connection takes the next steps, or gives them back.
        std::swap(peers.front(), peers.back());
        break;
      default:  // The bytes as they are, with 'r' in the seeds.
        peer.send(bytes);
    }
  }
  node.finish();
}

}  // namespace gyre::fuzz
