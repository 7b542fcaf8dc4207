//! WASI with nothing behind it: no files or sockets, and clocks and randomness that derive from
//! the record in hand.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use wasmtime::component::{Linker, Resource};
use wasmtime::{StoreContextMut, format_err};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamError, subscribe};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiView};

use crate::evidence::Time;

const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What the host and an instance's WASI objects share.
#[derive(Clone)]
pub struct Surroundings(Arc<Shared>);

#[derive(Default)]
struct Shared {
    unix_micros: AtomicU64,
    random_state: AtomicU64,
    log_limit_kib: u32,
    /// Spares the lock on the usual call, which logs nothing.
    has_logged: AtomicBool,
    log: Mutex<Log>,
}

/// What a plugin logged and printed during one call.
#[derive(Default)]
pub struct Log {
    pub lines: Vec<(tracing::Level, String)>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    bytes: usize,
}

impl Surroundings {
    pub fn new(log_limit_kib: u32) -> Self {
        Self(Arc::new(Shared { log_limit_kib, ..Shared::default() }))
    }

    pub fn wasi(&self) -> WasiCtx {
        (WasiCtx::builder())
            .stdout(Printer(self.clone(), |log| &mut log.stdout))
            .stderr(Printer(self.clone(), |log| &mut log.stderr))
            .wall_clock(self.clone())
            .monotonic_clock(self.clone())
            .secure_random(self.clone())
            .insecure_random(self.clone())
            .insecure_random_seed(0)
            .max_random_size(MAX_RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build()
    }

    pub fn stand_at(&self, time: Time, seed: u64) {
        let micros = time.unix_micros().max(0).cast_unsigned();
        self.0.unix_micros.store(micros, Relaxed);
        self.0.random_state.store(seed ^ micros.rotate_left(32), Relaxed);
    }

    /// The log, once `bytes` more are seen to fit in it.
    pub fn log_with_room(&self, bytes: usize) -> wasmtime::Result<MutexGuard<'_, Log>> {
        let mut log = self.0.log.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.has_logged.store(true, Relaxed);
        log.bytes = log.bytes.saturating_add(bytes);
        if log.bytes as u64 > u64::from(self.0.log_limit_kib) << 10 {
            return Err(format_err!(
                "it passed its log limit of {} KiB in one call (limits.log_kib)",
                self.0.log_limit_kib
            ));
        }
        Ok(log)
    }

    pub fn take_log(&self) -> Option<Log> {
        self.0.has_logged.load(Relaxed).then(|| {
            self.0.has_logged.store(false, Relaxed);
            std::mem::take(&mut *self.0.log.lock().unwrap_or_else(PoisonError::into_inner))
        })
    }
}

/// Links WASI 0.2, with timers that are always due: a real one would let a plugin stall the host.
pub fn add_to_linker<T: WasiView>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    struct Due;
    #[async_trait::async_trait]
    impl Pollable for Due {
        async fn ready(&mut self) {}
    }
    fn due<T: WasiView>(
        mut store: StoreContextMut<'_, T>,
        _: (u64,),
    ) -> wasmtime::Result<(Resource<DynPollable>,)> {
        let table = store.data_mut().ctx().table;
        let timer = table.push(Due)?;
        Ok((subscribe(table, timer)?,))
    }
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    // The version is the one that wasmtime-wasi links; the sandbox tests fail if the two part.
    let mut clock = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    clock.func_wrap("now", |mut store: StoreContextMut<'_, T>, (): ()| {
        use wasmtime_wasi::clocks::WasiClocksView;
        use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host;
        Ok((store.data_mut().clocks().now()?,))
    })?;
    clock.func_wrap("resolution", |_: StoreContextMut<'_, T>, (): ()| {
        Ok((RESOLUTION.as_nanos() as u64,))
    })?;
    clock.func_wrap("subscribe-instant", due)?;
    clock.func_wrap("subscribe-duration", due)
}

const RESOLUTION: Duration = Duration::from_micros(1);

impl HostWallClock for Surroundings {
    fn resolution(&self) -> Duration {
        RESOLUTION
    }

    fn now(&self) -> Duration {
        Duration::from_micros(self.0.unix_micros.load(Relaxed))
    }
}

impl HostMonotonicClock for Surroundings {
    fn resolution(&self) -> u64 {
        RESOLUTION.as_nanos() as u64
    }

    fn now(&self) -> u64 {
        self.0.unix_micros.load(Relaxed).saturating_mul(1000)
    }
}

impl rand_core::TryRng for Surroundings {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        // Each value is the hash of the last: the same on every platform and in every release.
        let last = self.0.random_state.load(Relaxed);
        let next = xxhash_rust::xxh3::xxh3_64(&last.to_le_bytes());
        self.0.random_state.store(next, Relaxed);
        Ok(next)
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|wide| wide as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.try_next_u64()?.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Printer(Surroundings, fn(&mut Log) -> &mut Vec<u8>);

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let mut log = self.0.log_with_room(bytes.len()).map_err(StreamError::Trap)?;
        self.1(&mut log).extend_from_slice(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(64 << 10)
    }
}

#[async_trait::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}
