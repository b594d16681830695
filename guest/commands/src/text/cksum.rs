//! `cksum`: the CRC that POSIX defines.

use super::lines::Files;
use sys::common::{Options, Outcome, Output};
use sys::process::Process;

const CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_CKSUM);

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "")?;
    let mut files = Files::new(process, &options);
    while let Some(mut input) = files.next(out).await? {
        let (mut digest, mut size) = (CRC.digest(), 0u64);
        while let Some(chunk) = input.chunk().await? {
            digest.update(chunk);
            size += chunk.len() as u64;
        }
        digest.update(&size.to_le_bytes()[..8 - size.leading_zeros() as usize / 8]);
        let name = if options.operands.is_empty() { String::new() } else { format!(" {}", input.name()) };
        out.write(format!("{} {size}{name}\n", digest.finalize()).as_bytes()).await?;
    }
    Ok(files.status)
}
