//! `poll_oneoff`, which is how a guest sleeps. An open stream always counts as ready.

use super::guest::Guest;
use super::{Args, Clock, Errno, Wasi};

const SUBSCRIPTION_BYTES: u64 = 48;
const EVENT_BYTES: u64 = 32;

const CLOCK: u64 = 0;
const READ: u64 = 1;
const WRITE: u64 = 2;
const ABSOLUTE_TIME: u64 = 1;

impl Wasi {
    pub(super) fn poll(&mut self, guest: &mut Guest, args: Args) -> Result<(), Errno> {
        let [subscriptions, events, count, out, ..] = args;
        guest.bytes(subscriptions, count * SUBSCRIPTION_BYTES)?;
        guest.bytes(events, count * EVENT_BYTES)?;
        guest.bytes(out, 4)?;
        // Each clock is read once, so that both passes see the same times.
        let times = [Clock::Realtime, Clock::Monotonic].map(|clock| self.system.now(clock));
        let places = || (0..count).map(|index| subscriptions + index * SUBSCRIPTION_BYTES);

        let mut shortest = None::<u64>;
        for place in places() {
            let wait = self.wait(guest, place, times)?.unwrap_or(0);
            shortest = Some(shortest.map_or(wait, |shortest| shortest.min(wait)));
        }
        let slept = shortest.ok_or(Errno::INVAL)?;
        self.system.sleep(slept);

        let mut ready = 0;
        for place in places() {
            let errno = match self.wait(guest, place, times)? {
                Ok(wait) if wait > slept => continue,
                outcome => outcome.err().map_or(0, |errno| errno.0.into()),
            };
            let (user_data, kind) = (guest.number(place, 8)?, guest.number(place + 8, 1)?);
            guest.write_words(
                events + ready * EVENT_BYTES,
                &[user_data, errno | kind << 16, 0, 0],
            )?;
            ready += 1;
        }
        guest.write_size(out, ready as usize)
    }

    /// How long a subscription must wait, or the error that its event reports at once.
    fn wait(
        &self,
        guest: &mut Guest,
        place: u64,
        times: [Result<u64, Errno>; 2],
    ) -> Result<Result<u64, Errno>, Errno> {
        let subject = guest.number(place + 16, 4)?;
        Ok(match guest.number(place + 8, 1)? {
            CLOCK => {
                let timeout = guest.number(place + 24, 8)?;
                let absolute = guest.number(place + 40, 2)? & ABSOLUTE_TIME != 0;
                let now = times.get(subject as usize).copied().unwrap_or(Err(Errno::INVAL));
                now.map(|now| if absolute { timeout.saturating_sub(now) } else { timeout })
            }
            kind @ (READ | WRITE) => self.directed(subject, kind == READ).map(|_| 0),
            _ => return Err(Errno::INVAL),
        })
    }
}
