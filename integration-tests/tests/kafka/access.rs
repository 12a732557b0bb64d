//! TLS, logins, permissions and mistaken settings, on a broker with an authorizer.

use anyhow::{Context, Result};
use integration_tests::certificates::Certificates;
use integration_tests::says;
use testbed::{Kafka, KafkaSetup, Tidegate, TierLoad};

use super::{on_ssd, settings, settles};

const SECURED: &str = "\
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_tide=\"hunter2\";
listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location=";

#[tokio::test]
async fn a_wrong_login_label_pin_or_permission_is_named_and_nothing_moves() -> Result<()> {
    let secrets = tempfile::tempdir()?;
    let (issued, keystore) =
        (Certificates::issue(secrets.path())?, secrets.path().join("broker.pem"));
    std::fs::write(&keystore, issued.server_key.serialize_pem() + &issued.server.pem())?;
    let format = [
        "-S",
        "SCRAM-SHA-256=[name=tide,password=hunter2]",
        "-S",
        "SCRAM-SHA-512=[name=tide,password=hunter2]",
    ];
    let secured = format!("{SECURED}{}", keystore.display());
    let mut kafka =
        Kafka::start(KafkaSetup { settings: &secured, format: &format, ..KafkaSetup::of(1) })
            .await?;
    let load = TierLoad::start(&mut kafka, 2, 2).await?;
    let as_it_was = on_ssd(&kafka)?;
    let lines = format!(
        "ca_file = {:?}\nsasl = 'scram-sha-512'\nusername = 'tide'\npassword = 'hunter2'\n\
         mode = 'auto'\npins = {{ orders = 'ssd' }}",
        secrets.path().join("ca.pem")
    );
    let right = settings(&kafka, "1GB", &lines).replace(&kafka.address, &kafka.secure_address);

    for (from, to, complaint) in [
        ("'hunter2'", "'hunter3'", "authentication"),
        ("ca_file =", "tls = true #", "certificate"),
        ("username = 'tide'", "", "go together"),
    ] {
        let said = Tidegate::new(&right.replace(from, to))?
            .run(&["doctor"])
            .await
            .unwrap_err()
            .to_string();
        assert!(said.contains(complaint) && !said.contains("hunter"), "{said}");
    }

    let mut tidegate = Tidegate::up(&right, &[]).await?;
    for (lacking, operation, kind) in [
        ("Describe on the cluster", "describe", "cluster"),
        ("DescribeConfigs on the cluster", "describe_configs", "cluster"),
        ("Describe on the topic", "describe", "topic"),
        ("Describe on the group", "describe", "group"),
    ] {
        says(&tidegate, &["status"], &[lacking]).await?;
        says(&tidegate, &["doctor"], &[lacking, "problems found"]).await?;
        kafka.grant("tide", operation, kind).await?;
    }
    says(&tidegate, &["explain", "broker-1"], &["cannot move now", "Alter on the cluster"]).await?;
    tidegate.stop().await?;
    kafka.grant("tide", "alter", "cluster").await?;
    kafka.grant("tide", "alter_configs", "cluster").await?;

    let hdd = right.lines().find(|line| line.ends_with("= 'hdd'")).context("there is no HDD")?;
    for (wrong, complaint) in [
        (
            format!("{right}'/mnt/typo' = 'ssd'"),
            "labels \"/mnt/typo\", and no broker has that directory",
        ),
        (right.replace(hdd, ""), "hdd\" has no label"),
        (right.replace("1GB", "3MB"), "The replicas pinned to SSD hold 4."),
    ] {
        let mut mistaken = Tidegate::up(&wrong, &[]).await?;
        says(&mistaken, &["status"], &[complaint, "B/s"]).await?;
        says(&mistaken, &["doctor"], &[complaint, "problems found: 1"]).await?;
        assert_eq!(mistaken.journal().await?, []);
        mistaken.stop().await?;
    }
    assert_eq!(on_ssd(&kafka)?, as_it_was);

    for mechanism in ["plain", "SCRAM-SHA-256"] {
        Tidegate::new(&right.replace("scram-sha-512", mechanism))?.run(&["doctor"]).await?;
    }
    tidegate.start(&[]).await?;
    settles(&kafka, &tidegate, |ssd| ssd == [[0, 1]]).await?;
    assert!(!tidegate.log().contains("hunter2"));
    load.audit(&kafka).await
}
