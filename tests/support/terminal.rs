//! A command at a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use regex::Regex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use super::{eventually, wait_until};

const COLUMNS: u16 = 120;

pub struct Terminal {
    child: Child,
    keyboard: File,
    written: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        tcsetwinsize(&master, Winsize { ws_row: 50, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let name = pty::ptsname(&master, []).unwrap();
        let slave = rustix::fs::open(&*name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let end = || slave.try_clone().unwrap();
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keyboard, written) = (File::from(master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), written.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { child, keyboard, written, reader }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that was written, colours included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).replace("\r\n", "\n")
    }

    /// That text without its colours, and without the lines that were erased.
    pub fn screen(&self) -> String {
        let text = Regex::new("\x1b\\[\\d+m").unwrap().replace_all(&self.raw(), "").into_owned();
        let (mut screen, mut done) = (String::new(), 0);
        for erasure in Regex::new("\x1b\\[(\\d+)A\x1b\\[J").unwrap().captures_iter(&text) {
            screen += &text[done..erasure.get(0).unwrap().start()];
            let kept = screen.rmatch_indices('\n').nth(erasure[1].parse().unwrap()).map_or(0, |(end, _)| end + 1);
            screen.truncate(kept);
            done = erasure.get(0).unwrap().end();
        }
        screen + &text[done..]
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let has_shown = || self.screen().contains(text) || self.raw().contains(text);
        wait_until(&format!("{text:?} on the terminal"), || self.reader.is_finished() || has_shown());
        assert!(has_shown(), "the command ended before {text:?}");
    }

    pub fn type_line(&mut self, line: &str) {
        self.keyboard.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Waits for the command's end, and gives its exit code and the screen.
    #[track_caller]
    pub fn finish(&mut self) -> (i32, String) {
        let status = eventually("the command to end", || self.child.try_wait().unwrap());
        wait_until("the last of its output", || self.reader.is_finished());
        (status.code().expect("a signal ended it"), self.screen())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the terminal\n{}", self.screen());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
