// The non-template parts of Asio and Beast, compiled once rather than in every file that uses them.

#include <boost/asio/impl/src.hpp>
#include <boost/beast/src.hpp>
