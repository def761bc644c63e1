//! Carries requests to the CUDA process through its standard input, each with the handles that belong to it.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command};

use serde::{Deserialize, Serialize};

use super::protocol::Request;
use crate::gpu::Handle;

#[derive(Serialize, Deserialize)]
struct Envelope {
    request: Request,
    /// A number for each handle, whose meaning is the system's.
    handles: Vec<usize>,
}

pub struct Sender(system::Outlet);

impl Sender {
    pub fn spawn(command: Command) -> io::Result<(Child, Self)> {
        system::spawn(command).map(|(child, outlet)| (child, Self(outlet)))
    }

    pub fn send(&mut self, request: Request, handles: &[Handle]) -> io::Result<()> {
        let envelope = Envelope { request, handles: self.0.numbers(handles)? };
        self.0.write((serde_json::to_string(&envelope)? + "\n").as_bytes(), handles)
    }
}

pub struct Receiver(BufReader<system::Inlet>);

impl Receiver {
    pub fn of_standard_input() -> Self {
        Self(BufReader::new(Default::default()))
    }
}

/// It ends when the parent has gone.
impl Iterator for Receiver {
    type Item = (Request, Vec<Handle>);

    fn next(&mut self) -> Option<Self::Item> {
        let reader = &mut self.0;
        let mut line = String::new();
        reader.read_line(&mut line).ok()?;
        let Envelope { request, handles } = serde_json::from_str(&line).ok()?;
        let handles = handles.into_iter().map(|number| reader.get_mut().claim(number));
        Some((request, handles.collect::<Option<_>>()?))
    }
}

/// A socket carries descriptors beside its bytes, in order.
#[cfg(unix)]
mod system {
    use std::collections::VecDeque;
    use std::io::{self, IoSlice, IoSliceMut, Read, Write};
    use std::mem::MaybeUninit;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use rustix::io::retry_on_intr;
    use rustix::net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
        recvmsg, sendmsg,
    };

    /// A request has two handles at most, and a read gives those of one request.
    const ROOM: usize = rustix::cmsg_space!(ScmRights(2));

    pub struct Outlet(UnixStream);

    pub fn spawn(mut command: Command) -> io::Result<(Child, Outlet)> {
        let (ours, theirs) = UnixStream::pair()?;
        // In a group of its own, Ctrl-C does not end it in the middle of the session's last frame.
        Ok((command.stdin(OwnedFd::from(theirs)).process_group(0).spawn()?, Outlet(ours)))
    }

    impl Outlet {
        pub fn numbers(&self, handles: &[OwnedFd]) -> io::Result<Vec<usize>> {
            Ok((0..handles.len()).collect())
        }

        pub fn write(&mut self, bytes: &[u8], handles: &[OwnedFd]) -> io::Result<()> {
            let borrowed: Vec<_> = handles.iter().map(AsFd::as_fd).collect();
            let mut room = [MaybeUninit::uninit(); ROOM];
            let mut control = SendAncillaryBuffer::new(&mut room);
            if !borrowed.is_empty() && !control.push(SendAncillaryMessage::ScmRights(&borrowed)) {
                return Err(io::ErrorKind::InvalidInput.into());
            }
            let sent = retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(bytes)], &mut control, SendFlags::empty()))?;
            self.0.write_all(&bytes[sent..])
        }
    }

    #[derive(Default)]
    pub struct Inlet(VecDeque<OwnedFd>);

    impl Inlet {
        pub fn claim(&mut self, _number: usize) -> Option<OwnedFd> {
            self.0.pop_front()
        }
    }

    impl Read for Inlet {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            let mut room = [MaybeUninit::uninit(); ROOM];
            let mut control = RecvAncillaryBuffer::new(&mut room);
            let received = recvmsg(io::stdin(), &mut [IoSliceMut::new(into)], &mut control, RecvFlags::empty())?;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(handles) = message {
                    self.0.extend(handles);
                }
            }
            Ok(received.bytes)
        }
    }
}

/// The parent copies a handle into the child, and sends its number there.
#[cfg(windows)]
#[expect(unsafe_code, reason = "handles cross processes only through the system's interface")]
mod system {
    use std::io::{self, Read, Write};
    use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
    use std::os::windows::process::CommandExt;
    use std::process::{Child, ChildStdin, Command, Stdio};

    use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, GetCurrentProcess};

    pub struct Outlet {
        process: OwnedHandle,
        input: ChildStdin,
    }

    pub fn spawn(mut command: Command) -> io::Result<(Child, Outlet)> {
        // In a group of its own, Ctrl-C does not end it in the middle of the session's last frame.
        let mut child = command.stdin(Stdio::piped()).creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        let process = child.as_handle().try_clone_to_owned()?;
        let input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((child, Outlet { process, input }))
    }

    impl Outlet {
        pub fn numbers(&self, handles: &[OwnedHandle]) -> io::Result<Vec<usize>> {
            let copy = |handle: &OwnedHandle| {
                let mut copy = std::ptr::null_mut();
                let child = self.process.as_raw_handle();
                // SAFETY: all three handles are open, and the copy belongs to the child.
                let copied = unsafe {
                    let own = GetCurrentProcess();
                    DuplicateHandle(own, handle.as_raw_handle(), child, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS)
                };
                if copied == 0 { Err(io::Error::last_os_error()) } else { Ok(copy.addr()) }
            };
            handles.iter().map(copy).collect()
        }

        pub fn write(&mut self, bytes: &[u8], _handles: &[OwnedHandle]) -> io::Result<()> {
            self.input.write_all(bytes)
        }
    }

    #[derive(Default)]
    pub struct Inlet;

    impl Inlet {
        pub fn claim(&mut self, number: usize) -> Option<OwnedHandle> {
            // SAFETY: the parent made this handle for this process, and sends its number once.
            Some(unsafe { OwnedHandle::from_raw_handle(std::ptr::without_provenance_mut(number)) })
        }
    }

    impl Read for Inlet {
        fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
            io::stdin().read(into)
        }
    }
}
