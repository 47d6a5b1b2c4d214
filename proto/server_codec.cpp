#include <protozero/varint.hpp>

#include "proto/codec.hpp"
#include "proto/framing.hpp"

namespace gyre::proto {
namespace {

/// Reserves the publication's size, so that encoding it takes one allocation and its closing braces
/// do not double the buffer. Tags and client info may still make it grow.
void reserve_for(const Push& push, std::string& out) {
  constexpr std::size_t envelope_size = 80;  // In JSON, with the longest offset.
  if (const auto* publication = std::get_if<SharedPublication>(&push.body)) {
    out.reserve(out.size() + envelope_size + push.channel.size() + (*publication)->data->size());
  }
}

/// In Protobuf, what comes before the last `rest_bytes` of a reply. Its result starts with
/// `fields`.
template <class Result>
std::string protobuf_prefix(std::uint32_t id, std::string_view fields, std::size_t rest_bytes) {
  std::string start;
  encode_bare(Format::protobuf, Reply{id, Result{}}, start);
  start.pop_back();  // The empty result's length.
  protozero::add_varint_to_buffer(&start, fields.size() + rest_bytes);
  start += fields;
  std::string length;
  protozero::add_varint_to_buffer(&length, start.size() + rest_bytes);
  return length + start;
}

}  // namespace

std::size_t decode_framed(Format format, std::string_view input, Command& command,
                          DecodeError& error) {
  schema::CommandDraft<> draft;
  const std::size_t size = decode_framed(format, input, draft, error);

  int requests = 0;
  const auto consider = [&]<class Request>(std::optional<Request>& request) {
    if (request && ++requests == 1) command.request.emplace<Request>(std::move(*request));
  };
  command.id = draft.id;
  command.has_send = std::get<std::optional<SendRequest>>(draft.requests).has_value();
  std::apply([&](auto&... request) { (consider(request), ...); }, draft.requests);
  command.only_ping = requests == 1 && std::holds_alternative<PingRequest>(command.request);
  return size;
}

template class MessageReader<Command>;

std::optional<DecodeError> decode(Format format, std::string_view input, ConnectRequest& request) {
  return decode_bare(format, input, request);
}

std::optional<DecodeError> decode(Format format, std::string_view input,
                                  EmulationRequest& request) {
  return decode_bare(format, input, request);
}

std::optional<DecodeError> decode(Format format, std::string_view input, FilterNode& filter) {
  return decode_bare(format, input, filter);
}

bool encode(Format format, const Reply& reply, std::string& out) {
  if (const auto* push = std::get_if<Push>(&reply.body)) reserve_for(*push, out);
  return encode_framed(format, reply, out);
}

bool encode(Format format, const Push& push, std::string& out) {
  reserve_for(push, out);
  return encode_framed(format, push, out);
}

void PresenceEncoder::add(const ClientInfo& client) {
  if (format_ == Format::json) {
    if (!entries_.empty()) entries_ += ',';
    JsonWriter{entries_}.key(client.client);
    JsonEncoder{entries_}.write(client);
    return;
  }
  ProtobufWriter wire{entries_};
  ProtobufEncoder{wire, ProtobufEncoder::InvalidUtf8::replace}.write_entry(
      std::get<0>(schema::fields<PresenceResult>).number, client.client, client);
}

std::string PresenceEncoder::finish() && {
  if (format_ == Format::json) entries_ += "}}}";
  return std::move(entries_);
}

std::string PresenceEncoder::prefix(Format format, std::uint32_t id, std::size_t rest_bytes) {
  if (format == Format::protobuf) return protobuf_prefix<PresenceResult>(id, {}, rest_bytes);
  std::string start;
  encode_bare(format, Reply{id, PresenceResult{}}, start);
  return start.erase(start.size() - std::string_view{"}}}"}.size());
}

std::string encode_before_state(Format format, std::uint32_t id, const SubscribeResult& page,
                                std::size_t state_bytes) {
  std::string start;
  if (format == Format::protobuf) {
    encode_bare(format, page, start);
    return protobuf_prefix<SubscribeResult>(id, start, state_bytes);
  }
  encode_bare(format, Reply{id, page}, start);
  return start.erase(start.size() - std::string_view{"}}"}.size());
}

std::optional<std::string> encode_state(Format format, std::vector<SharedPublication> entries) {
  const SubscribeResult page{.state = std::move(entries)};
  std::string bytes;
  if (format == Format::protobuf) {
    ProtobufWriter wire{bytes};
    ProtobufEncoder{wire, ProtobufEncoder::InvalidUtf8::replace}.write_fields(page);
    return bytes;
  }
  if (!encode_bare(format, page, bytes)) return std::nullopt;
  bytes.front() = ',';
  return std::move(bytes) + '}';
}

void append_record(const Publication& publication, std::string& out) {
  encode_bare(Format::protobuf, publication, out);
  if (!publication.excluded_client->empty()) {
    ProtobufWriter{out}.bytes_field(schema::PublicationRecord::kExcludedClientNumber,
                                    *publication.excluded_client);
  }
  if (publication.previous_tags) {
    std::string entry;
    append_record(Publication{.tags = *publication.previous_tags}, entry);
    ProtobufWriter{out}.bytes_field(schema::PublicationRecord::kPreviousEntryNumber, entry);
  }
}

void append_record(const ClientInfo& client, std::string& out) {
  encode_bare(Format::protobuf, client, out);
}

bool read_record(std::string_view bytes, Publication& publication) {
  schema::PublicationRecord record;
  if (decode_bare(Format::protobuf, bytes, record)) return false;
  if (record.previous_entry) record.previous_tags = record.previous_entry->tags;
  publication = std::move(static_cast<Publication&>(record));
  return true;
}

bool read_record(std::string_view bytes, ClientInfo& client) {
  return !decode_bare(Format::protobuf, bytes, client);
}

}  // namespace gyre::proto
