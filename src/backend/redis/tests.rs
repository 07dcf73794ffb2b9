//! Keys on a real cluster. Faults are in `tests/cli/redis_faults.rs`.

use super::*;
use crate::model::Micros;

#[test]
fn keys_go_to_the_slot_that_redis_gives_them_and_cannot_steer_it() {
    let deployment = Deployment::private(Some(1)).unwrap();
    let keyspace = Keyspace::new(Micros(1000)).unwrap();
    let mut link = deployment.connect(0).unwrap();
    let keys: [&[u8]; 9] = [
        b"a",
        b"{a}",
        b"{a}1",
        b"{a}2",
        b"a}x",
        b"a}y",
        b"%7Ba%7D",
        b"a:b",
        b"\xff\0\r\n",
    ];
    let mut slots = keys.map(|key| {
        let theirs: usize = link
            .query(
                ::redis::cmd("CLUSTER")
                    .arg("KEYSLOT")
                    .arg(keyspace.name(key)),
            )
            .unwrap();
        assert_eq!(slot_of(key), theirs);
        theirs
    });
    slots.sort_unstable();
    assert!(slots.windows(2).all(|pair| pair[0] != pair[1]));
}
