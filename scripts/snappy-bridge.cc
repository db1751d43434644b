// The prebuilt RocksDB calls a form of this function that the Snappy in librocksdb-sys does not have.
#include <cstddef>

namespace snappy {
class Source;
class Sink;
struct CompressionOptions {
    int level = 1;
};
std::size_t Compress(Source* from, Sink* to, CompressionOptions options);
std::size_t Compress(Source* from, Sink* to) { return Compress(from, to, {}); }
}  // namespace snappy
