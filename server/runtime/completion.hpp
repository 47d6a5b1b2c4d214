#pragma once

#include <functional>

namespace gyre {

/// Receives the result of an asynchronous call. It is called exactly once, with no lock held, on
/// any thread, and possibly before the call returns. Future<T> makes one that can be awaited.
template <class T>
using Completion = std::function<void(T)>;

}  // namespace gyre
