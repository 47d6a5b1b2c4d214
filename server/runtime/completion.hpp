#pragma once

#include <functional>

namespace gyre {

/// Receives the outcome of an asynchronous call. It is called exactly once, under no lock, on any
/// thread, and possibly before the call returns. Answer<T> turns one into something to co_await.
template <class T>
using Completion = std::function<void(T)>;

}  // namespace gyre
