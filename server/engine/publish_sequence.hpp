#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <memory>
#include <string>

namespace gyre {

/// Lets a publisher send publications without awaiting each one, and still keep their order when
/// one of them fails. It divides them into steps, and the broker fails a publication unless all
/// those of the earlier steps have succeeded. See Broker::pipeline_of().
struct PublishSequence {
  const std::string id;  ///< No other sequence in the cluster has it.
  /// For a broker that sees each failure before it runs a later publication: the lowest
  /// `predecessors` of those that have failed.
  std::atomic<std::size_t> first_failure = std::numeric_limits<std::size_t>::max();
};

/// A publication's place in a sequence. Threads: any.
struct SequenceStep {
  bool follows_failure() const { return sequence && sequence->first_failure < predecessors; }

  void record_failure() const {
    if (!sequence) return;
    std::size_t first = sequence->first_failure;
    while (predecessors < first &&
           !sequence->first_failure.compare_exchange_weak(first, predecessors)) {
    }
  }

  std::shared_ptr<PublishSequence> sequence;  ///< Null for a publication that is in none.
  std::size_t predecessors = 0;               ///< How many publications the earlier steps have.
};

}  // namespace gyre
