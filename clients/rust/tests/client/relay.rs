//! Stands between a client and the real sidecar, to count requests and to lose a reply.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use admitd::testing::Sidecar;
use admitd::{Caller, Client, ClientBuilder};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::support::PATIENCE;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const PREFACE_BYTES: u64 = 24;

#[derive(Default)]
pub struct Relay {
    pub requests: AtomicUsize,
    pub lose_next_reply: AtomicBool,
}

impl Relay {
    pub fn start(sidecar: &Sidecar, name: &str) -> (Arc<Self>, ClientBuilder) {
        let (relay, upstream) = (Arc::new(Self::default()), sidecar.socket());
        let socket = upstream.with_file_name(name);
        let (listener, shared) = (UnixListener::bind(&socket).unwrap(), relay.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                _ = shared.serve(client, UnixStream::connect(&upstream).await.unwrap()).await;
            }
        });
        (
            relay,
            Client::builder(Caller::new("demo", "agent:coder")).socket(socket).timeout(PATIENCE),
        )
    }

    async fn serve(&self, mut client: UnixStream, mut server: UnixStream) -> io::Result<()> {
        tokio::io::copy(&mut (&mut client).take(PREFACE_BYTES), &mut server).await?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let count = |kind| {
            self.requests.fetch_add((kind == HEADERS).into(), SeqCst);
            true
        };
        let pass = |kind| !(kind == DATA && self.lose_next_reply.swap(false, SeqCst));
        tokio::select! {
            ended = frames(from_client, to_server, count) => ended,
            ended = frames(from_server, to_client, pass) => ended,
        }
    }
}

/// Copies HTTP/2 frames until `pass` refuses one.
async fn frames(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    pass: impl Fn(u8) -> bool,
) -> io::Result<()> {
    loop {
        let mut frame = vec![0; 9];
        from.read_exact(&mut frame).await?;
        frame.resize(9 + u32::from_be_bytes([0, frame[0], frame[1], frame[2]]) as usize, 0);
        from.read_exact(&mut frame[9..]).await?;
        if !pass(frame[3]) {
            return Ok(());
        }
        to.write_all(&frame).await?;
    }
}
