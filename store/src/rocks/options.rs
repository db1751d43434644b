//! RocksDB's settings: many small databases that are appended to and read in order.

use rocksdb::{
    BlockBasedOptions, DBCompactionStyle, DBCompressionType, DBRecoveryMode, Env, InfoLogger,
    LogLevel, Options,
};

/// When a database has more tables than this, some are merged.
const MOST_TABLES: i32 = 6;

pub fn options() -> Result<Options, rocksdb::Error> {
    // A flush would slow each open. The default mode would silently drop synced records that
    // follow a bad one.
    with_recovery(DBRecoveryMode::TolerateCorruptedTailRecords, "avoid_flush_during_recovery=true")
}

/// RocksDB would replace the manifest that it has just made, at the cost of three syncs. That of
/// an earlier run must not be added to, as it may have been set aside by a link.
pub fn for_a_new_journal() -> Result<Options, rocksdb::Error> {
    let more =
        "avoid_flush_during_recovery=true;create_if_missing=true;reuse_manifest_on_open=true";
    with_recovery(DBRecoveryMode::TolerateCorruptedTailRecords, more)
}

/// Replays the write-ahead log as far as its first bad record. A writer then leaves that log behind.
pub fn up_to_the_fault() -> Result<Options, rocksdb::Error> {
    with_recovery(DBRecoveryMode::PointInTime, "avoid_flush_during_recovery=false")
}

fn with_recovery(mode: DBRecoveryMode, more: &str) -> Result<Options, rocksdb::Error> {
    // Preallocation would leave megabytes behind after a crash, and an identity file, which only
    // repeats the manifest, costs each new session two syncs. This comes first, because the
    // copy that it makes would not keep the logger alive.
    let text = format!("allow_fallocate=false;write_identity_file=false;{more}");
    let mut options = Options::default().get_options_from_string(text)?;
    options.set_write_buffer_size(2 << 20);
    options.set_compression_type(DBCompressionType::Zstd);
    options.set_wal_recovery_mode(mode);
    // A secondary must hold every table open, as the writer may delete them.
    options.set_max_open_files(-1);
    // So there must be few tables. Levels would never merge them, as no two overlap.
    options.set_compaction_style(DBCompactionStyle::Universal);
    options.set_level_zero_file_num_compaction_trigger(MOST_TABLES);
    options.set_target_file_size_base(1 << 40);
    options.set_max_file_opening_threads(1);
    options.set_skip_stats_update_on_db_open(true);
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

/// Has RocksDB do on this thread what its first use in a process costs, so that a journal opens sooner.
pub fn warm_up() {
    drop(options());
    if let Ok(mut shared) = Env::new() {
        shared.set_background_threads(1);
        shared.set_high_priority_background_threads(1);
    }
}
