//! The vectors that the Java router is also tested against. `TIDEGATE_TEST_BLESS=1` rewrites them.

use super::METHODS;
use super::keys::hash_of;
use super::router::{Router, next_random};

const PATH: &str = "../../jvm/flink-dkg/src/test/resources/router-vectors.txt";

fn hash_of_hex(key: &str) -> u32 {
    let digits = key.strip_prefix('x').unwrap();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    hash_of(&(0..digits.len()).step_by(2).map(byte).collect::<Vec<_>>())
}

fn checksum(values: impl Iterator<Item = u32>) -> String {
    values.fold(0u32, |sum, value| sum.wrapping_mul(31).wrapping_add(value)).to_string()
}

fn run(router: &mut Router, words: &[&str]) -> Option<String> {
    let number = |at: usize| words[at].parse::<u32>().unwrap();
    match words[0] {
        "router" => *router = Router::new(number(1), number(2)),
        "follow" => {
            let method = METHODS
                .into_iter()
                .find(|method| wording::method_name(*method) == words[1])
                .unwrap();
            let hot = words[2..].chunks(2).map(|it| (hash_of_hex(it[0]), it[1].parse().unwrap()));
            router.follow(method, hot.collect());
        }
        "fade" => router.fade(),
        "route" => {
            let channels = words[1..].iter().map(|key| router.route(hash_of_hex(key)).to_string());
            return Some(channels.collect::<Vec<_>>().join(" "));
        }
        "stream" => {
            let mut state = number(1);
            return Some(checksum((0..number(2)).map(|_| {
                let bits = next_random(&mut state) >> 8;
                router.route(if bits < 1 << 23 { (1 << 23) / (bits + 1) } else { bits % 5000 })
            })));
        }
        "report" => {
            let keys = router.frequent_keys().into_iter();
            let keys = keys.flat_map(|(hash, count)| [hash, (count * 16.0) as u32]);
            let loads = router.loads.iter().map(|load| (load * 16.0) as u32);
            return Some(format!("{} {} {}", router.stride, checksum(keys), checksum(loads)));
        }
        other => panic!("unknown step {other}"),
    }
    None
}

#[test]
fn the_router_makes_the_choices_in_the_shared_vectors() {
    let (expected, mut router) = (std::fs::read_to_string(PATH).unwrap(), Router::new(1, 0));
    let mut rerun = |line: &str| {
        let step = line.split(" -> ").next().unwrap();
        let result = (!line.is_empty() && !line.starts_with('#'))
            .then(|| run(&mut router, &step.split(' ').collect::<Vec<_>>()));
        result.flatten().map_or(format!("{step}\n"), |result| format!("{step} -> {result}\n"))
    };
    let actual: String = expected.lines().map(&mut rerun).collect();
    if std::env::var_os("TIDEGATE_TEST_BLESS").is_some() {
        std::fs::write(PATH, &actual).unwrap();
    }
    assert_eq!(actual, std::fs::read_to_string(PATH).unwrap());
}
