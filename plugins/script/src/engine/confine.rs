//! What is left to a script's process, should the script ever break out of QuickJS: two pipes and memory.

use std::collections::BTreeMap;

use anyhow::Result;
use rustix::process::{
    Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::runtime::{Life, Limits};

/// This is room for the source, its syntax tree, and the messages on their way.
const SPARE_MB: u64 = 256;

const HARMLESS: &[libc::c_long] = &[
    libc::SYS_brk,
    libc::SYS_clock_gettime,
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getrandom,
    libc::SYS_gettimeofday,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_rt_sigreturn,
    libc::SYS_setitimer,
    libc::SYS_sigaltstack,
];

/// Has the kernel end this process once it has computed for `spinSeconds` more.
pub fn limit_next_stretch(limits: Limits) -> std::io::Result<()> {
    let seconds = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval {
        it_interval: seconds(0),
        it_value: seconds(limits.spin_seconds.get().into()),
    };
    let unwanted = std::ptr::null_mut::<libc::itimerval>();
    // SAFETY: the timer outlives the call, and the old value may be null.
    match unsafe {
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &raw const timer, unwanted)
    } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

pub fn confine(limits: Limits, life: Life) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let seconds = match life {
        Life::OneRun => limits.compute_seconds.get().into(),
        Life::Hosted => u64::from(u32::MAX),
    };
    // QuickJS keeps to the limit by its own count. This one also covers what that leaves out.
    let bytes = (u64::from(limits.memory_mb.get()) * 2 + SPARE_MB) << 20;
    for (resource, soft, hard) in [
        (Resource::Cpu, seconds, seconds + 1),
        (Resource::Data, bytes, bytes),
        (Resource::Core, 0, 0),
    ] {
        let allowed = getrlimit(resource).maximum.unwrap_or(u64::MAX);
        setrlimit(
            resource,
            Rlimit { current: Some(soft.min(allowed)), maximum: Some(hard.min(allowed)) },
        )?;
    }

    let only = |argument, test, value| -> Result<Vec<SeccompRule>> {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?;
        Ok(vec![SeccompRule::new(vec![condition])?])
    };
    let mut rules: BTreeMap<_, _> = HARMLESS.iter().map(|call| (*call, Vec::new())).collect();
    rules.insert(libc::SYS_read, only(0, SeccompCmpOp::Eq, 0)?);
    rules.insert(libc::SYS_write, only(0, SeccompCmpOp::Eq, 1)?);
    rules.insert(
        libc::SYS_mmap,
        only(3, SeccompCmpOp::Eq, (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64)?,
    );
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        rules,
        refuse,
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
