//! RocksDB's settings: many small databases that are appended to and read in order.

use rocksdb::{
    BlockBasedOptions, DBCompressionType, DBRecoveryMode, InfoLogger, LogLevel, Options,
};

pub fn options() -> Result<Options, rocksdb::Error> {
    // Preallocation would leave megabytes behind after a crash, and a flush would slow each open.
    let mut options = Options::default()
        .get_options_from_string("allow_fallocate=false;avoid_flush_during_recovery=true")?;
    // This much stays in memory, and is replayed after a crash.
    options.set_write_buffer_size(2 << 20);
    options.set_compression_type(DBCompressionType::Zstd);
    // The default would silently drop synced records that follow a bad one.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    // A secondary must hold every table open, as the writer may delete them.
    options.set_max_open_files(-1);
    options.set_max_file_opening_threads(1);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    // With a logger of our own there is no LOG file, and a secondary needs no folder.
    options.set_info_logger(InfoLogger::new_callback_logger(LogLevel::Fatal, |_, _| {}));

    let mut table = BlockBasedOptions::default();
    // Pinned, so that an upgrade of RocksDB does not write tables that older builds cannot read.
    table.set_format_version(6);
    table.set_block_size(128 << 10);
    table.disable_cache();
    options.set_block_based_table_factory(&table);
    Ok(options)
}
