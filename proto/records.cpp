#include "proto/records.hpp"

#include "proto/framing.hpp"

namespace gyre::proto {

void append_record(const Publication& publication, std::string& out) {
  encode_bare(Format::protobuf, publication, out);
}

void append_record(const ClientInfo& client, std::string& out) {
  encode_bare(Format::protobuf, client, out);
}

bool read_record(std::string_view bytes, Publication& publication) {
  return !decode_bare(Format::protobuf, bytes, publication);
}

bool read_record(std::string_view bytes, ClientInfo& client) {
  return !decode_bare(Format::protobuf, bytes, client);
}

}  // namespace gyre::proto
