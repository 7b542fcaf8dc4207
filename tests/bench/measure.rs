//! Wall time, CPU time and peak memory of one command.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::support::folder::Ran;

/// The kernel keeps one peak for all of a process's children, so each command gets a parent of its own.
const WRAPPER_FLAG: &str = "--measure";

#[derive(Clone, Copy)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
}

impl Usage {
    pub fn of(command: &Command) -> Self {
        let mut wrapper = Command::new(std::env::current_exe().unwrap());
        wrapper.arg(WRAPPER_FLAG).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => wrapper.env(name, value),
                None => wrapper.env_remove(name),
            };
        }
        let ran = Ran::of(wrapper.current_dir(command.get_current_dir().unwrap())).exits(0);
        let [wall, cpu, megabytes] = serde_json::from_str(&ran.stdout).unwrap();
        Self { wall, cpu, megabytes }
    }

    pub fn median(runs: &[Self]) -> Self {
        let median = |part: fn(&Self) -> f64| percentile(runs.iter().map(part).collect(), 50);
        Self {
            wall: median(|run| run.wall),
            cpu: median(|run| run.cpu),
            megabytes: median(|run| run.megabytes),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:7.2} s wall {:7.2} s CPU {:7.1} MB", self.wall, self.cpu, self.megabytes)
    }
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// Does not return if this process was started as a wrapper.
pub fn serve_as_wrapper() {
    let arguments: Vec<_> = std::env::args_os().collect();
    let [_, flag, program, arguments @ ..] = &arguments[..] else { return };
    if flag != WRAPPER_FLAG {
        return;
    }
    let started = Instant::now();
    let status = Command::new(program).args(arguments).stdout(Stdio::null()).status().unwrap();
    let (wall, usage) =
        (started.elapsed().as_secs_f64(), getrusage(UsageWho::RUSAGE_CHILDREN).unwrap());
    let cpu = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    println!("{:?}", [wall, cpu, usage.max_rss() as f64 * 1024.0 / 1e6]);
    std::process::exit(status.code().unwrap_or(1));
}
