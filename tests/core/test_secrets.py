import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watchkeep.core.masking import mask, without_credentials

# Assembled here, so that no scanner takes this file for a leak.
RANDOM = "q7Zt" * 9
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + RANDOM + "\n" + RANDOM

CREDENTIALS = [
    ("postgresql://app:{}@db.internal:5432/shop", "p@ss:w0rd", "password"),
    ("redis://:{}@cache", "letmein", "password"),
    ("host=db password={} dbname=shop", "letmein", "password"),
    ("PGPASSWORD={} psql", "letmein", "password"),
    ('{{"password": "{}"}}', "two words", "password"),
    ('"{{\\"password\\": \\"{}\\"}}"', "letmein", "password"),
    ("db_password: {}", "hunter22", "password"),
    ("mysql --password {} shop", "hunter22", "password"),
    ("the password is {}", "Tr0ub4dor!x", "password"),
    ("key {} was used", "AKIA" + "Q7ZT" * 4, "aws_key"),
    ("aws_secret_access_key = {}", RANDOM + "/a+b", "api_key"),
    ("cloned with {}.", "ghp_" + RANDOM, "github_token"),
    ("bot {}", "xoxb-" + "1234567890-" + RANDOM, "slack_token"),
    ("https://hooks.slack.com/services/{}", "T000/B000/" + RANDOM, "webhook"),
    ("OPENAI {}", "sk-" + "proj-" + RANDOM, "api_key"),
    ("charge with {}", "sk_" + "live_" + RANDOM, "api_key"),
    ("GET /v1?api_key={}&page=2", RANDOM, "api_key"),
    ("X-Api-Key: {}", RANDOM, "api_key"),
    ("Authorization: Bearer {}", RANDOM, "token"),
    ("Authorization: Basic {}", "dXNlcjpwYXNz0w==", "token"),
    ("cookie {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", "jwt"),
    ("{}\nand then", PEM + "\n-----END RSA PRIVATE KEY-----", "private_key"),
    ("cut short: {} and then", PEM, "private_key"),
]

ORDINARY = [
    "The password was rotated on Friday, and the token expired.",
    "password: expired",
    "The password is case-sensitive.",
    "Reset token: 2026-03-01",
    "max_tokens=4096 token=5 tokens: 120000",
    "primary key = order_id; the secret is patience",
    "password=env:DB_PASSWORD api_key: file:/run/secrets/key token=${CI_TOKEN} password={{ vault.db }}",
    "postgresql://app@db:5432/shop and https://example.org:8443/a@b and postgres://app:${PW}@db",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, run 123e4567-e89b-12d3-a456-426614174000",
    "task-runner-eu-west-1-production and sk-payments-worker-7d9f8-abcde",
    "The bearer responsibilities are unclear.",
    "-----BEGIN PUBLIC KEY-----\n" + RANDOM,
]

MADE_UP = "Zq7vR2mXp9Lk"

# Wherever § stands, even a plain word is a password.
PASSWORDS = r"""
Password: `§`
**Password:** §
**Password**: `§`
- Password (prod): §
Password for the replica: §
<b>Password:</b> <code>§</code>
| Password | § |
| Host | User | Password |⏎|---|---|---|⏎| db | app | § |⏎| db2 | app | `§` |
host,user,password⏎db,app,§
DB_PASS=§
export SMTP_PASS="§"
MYSQL_PWD=§ mysql shop
DB_PASSWORD_PROD=§
JWT_SECRET=§
dbPass: '§'
  password: §  # rotate me
password: |⏎  §
password = §
spring.datasource.password=§
- name: DB_PASSWORD⏎  value: §
{"name": "DB_PASSWORD", "value": "§"}
{'password': '§', 'port': 5432}
<password>§</password>
<property name="db.password" value="§"/>
<name>fs.password</name><value>§</value>
os.environ["DB_PASSWORD"] = "§"
client.setPassword("§")
requests.get(url, auth=("admin", "§"))
mysql -u root -p§ shop
/usr/bin/mysqldump -h db \⏎  -p'§' shop
curl -u admin:§ https://api.example
curl -s --user "admin:§" https://api.example
sshpass -p § ssh -p 2222 db
docker login -u ci -p § registry.example
echo § | docker login --password-stdin
redis-cli -h cache -a § ping
mongosh -u app -p §
sqlcmd -S db -U sa -P §
ldapsearch -D cn=admin -w §
sqlplus scott/§@orcl
rabbitmqctl add_user app §
openssl pkcs12 -passin pass:§
kubectl create secret generic db --from-literal=password=§
tool --db-password § --verbose
requirepass §
app:§@tcp(db:3306)/shop
smtp://alerts@example.com:§@smtp.example.com
mongodb://app:§@a:27017,b:27017/shop?appName=me@work
jdbc:postgresql://db/shop?user=app&password=§&ssl=true
jdbc:oracle:thin:scott/§@db:1521/orcl
Server=db; Uid=app; Pwd=§;
db:5432:shop:app:§
ALTER USER app WITH PASSWORD '§';
create user app identified by '§';
CREATE USER 'a'@'%' IDENTIFIED WITH mysql_native_password BY '§';
ALTER USER scott IDENTIFIED BY §;
The password is "§".
Passwort: §
The admin password is:⏎⏎```⏎§⏎```
Password for the replica:⏎~~~text⏎§⏎~~~
- Password:⏎  - prod: §⏎  - staging: `§`
db:⏎  password:⏎    old: §⏎    new: "§"
{"DB_PASSWORD": {"old": "§", "new": "§"}}
{"DB_PASSWORD":{"from":"§","to":"§"}}
password: § horse battery staple
- Guest Wi-Fi password: § horse battery (until May)
""".strip().split("\n")

# Here only what does not read as a word is one.
OPAQUE = r"""
API key: `§`
The API key is §.
The password for the staging database is §, until Friday.
We changed the password to § yesterday
The password was reset to §.
Log in with password § and retry
user: admin pass: §
Login: admin / §
Password:⏎```⏎§⏎```
**API key**⏎§
Password - §
### Password⏎⏎§
## Root password⏎⏎`§`⏎⏎Then log in.
Password⏎--------⏎§
Password:⏎§
## Passwords⏎⏎- eu-west: §⏎- **replica:** § (read-only)
Passwords:⏎```⏎orders: §⏎billing=§⏎```
API token:⏎  - §
_Password_: §
Access: | Host | Password |⏎|---|---|⏎| db | § |
| API key | § | prod |
the admin password (§) works
use § as the password
SET PASSWORD FOR 'a'@'b' = '§';
http -a admin:§ example.org
vault login §
next=%2F%3Fpassword%3D§
credentials are admin:§
Password: **§**
Password: § (rotated monthly)
密码: §
machine db login app password §
ENV DB_PASSWORD §
define('DB_PASSWORD', '§');
Driver=x;PWD={§};
app:§@db.internal:5432/shop
STRIPE_KEY=§
SECRET_KEY_BASE=§
client_secret: §
"accessToken": "§"
PRIVATE-TOKEN: §
X-Auth-Token: §
Authorization: §
//registry.example/:_authToken=§
aws configure set aws_secret_access_key §
routing_key: §§§
AccountKey=§§§§==;EndpointSuffix=core
https://§§@errors.example/12
Cookie: session=§; theme=dark
""".strip().split("\n")

ORDINARY += r"""
The consumer binds routing_key: orders.created
routing_key=orders.v2.created.eu1 and "routing_key": "payments.#"
{"next_page_token": "CAESBwiAgICAgAE", "NextToken": "AAEx9Zk3Lq0p", "continuationToken": "a1b2c3d4e5"}
GET /v1/items?pageToken=CAESBwiAgICAgAE&key=orders
FATAL: password authentication failed for user "app"
Access denied for user 'app'@'10.0.0.7' (using password: YES)
Failed password for root from 10.0.0.7 port 22 ssh2
mkdir -p /var/lib/mysql && cp -p a b && ssh -p 2222 db && psql -p 5432
docker run --name mysql -p3306:3306 -u 1000:1000 mysql:8
docker run --name mongo -d -p 27017:27017 mongo
mysql -u root -p shop
mysql -h db -P3306 --password --verbose
find /var/lib/mysql -print
curl -u "$USER:$PASS" https://api.example
redis-cli -p 6380 info
primary_key: order_id2, partition key: 9fceb02d0ae598e9, PRIMARY_KEY=9fceb02d0ae598e9
account_key=9fceb02d0ae598e95dc970b74767f193 idempotency_key: 9fceb02d0ae598e95dc970b74767f193
prompt_tokens=1200 token_count: 88123 MAX_TOKEN=128000 time_to_first_token: 0.35s
Done. PASS=1200 WARN=0 ERROR=1
--- PASS: TestOrders2x (0.01s)
first_pass=complete bypass=cache2x proxy_pass http://app:8080;
PWD=/home/app/src OLDPWD=/tmp
secret "orders-db-7f9c8d" not found; secretName: tls-2024; secret: db-credentials
password_file: /run/secrets/db and private_key: /etc/ssl/app.pem
Password: see the vault
Password: `DB_PASSWORD`
password: required
password: str
connect(user=user, password=password)
password = get_password()
password=$1 password=%s password=<your password> password: ********
The password is base64-encoded, and the password is in 1Password.
The password was rotated on 2026-03-01, see OPS-1234
Reset the password to unblock user42
The token is valid for 3600s, and the API key is read-only.
The leak was identified by Dana, and identified by tracing.
auth: oauth2, authorization: required, credentials: include
https://registry.example:5000/app@sha256:9fceb02d0ae5 docker://alpine:3.18@sha256:9fceb02d
postgres://db:5432/shop?user=app@corp and ssh://git@example.com:org/repo.git@v1
person:dana22@example.com and mailto:ops2@example.com
| Password | Owner |⏎|---|---|⏎| rotated | Dana |
| Check | Pass |⏎|---|---|⏎| orders | yes |
Rotate the key, token, password⏎then wait, retry, verify
deployed auth: 9fceb02d0ae598e9
column password VARCHAR(255) NOT NULL
Restart mysql then run tar -pxf a.tar
password:⏎  secretKeyRef:
password:⏎  secretKeyRef:⏎    name: orders-db-7f9c8d⏎    key: password
{"password": {"type": "string", "minLength": 12, "description": "Hashed", "id": "9fceb02d0ae5"}}
### Password⏎⏎Rotation⏎⏎## Passwords⏎⏎- owner: Dana⏎- rotated: 2026-03-01⏎- Rotate them monthly
Reset the password:⏎```⏎vault kv put db/orders⏎systemctl restart app2⏎```
- Password:⏎- Release: v2x9fceb02
could not check the password: context deadline reached
password: must contain digits
Password: ask the on-call engineer
password: authentication failure
Enter password: connection timed out unexpectedly and closed
monkey=banana99x and keyboard: us104intl
""".strip().split("\n")


@pytest.mark.parametrize(
    ("template", "secret"),
    [(template, secret) for template in PASSWORDS for secret in (MADE_UP, "letmein")]
    + [(template, MADE_UP) for template in OPAQUE],
)
def test_credentials_as_people_write_them(template, secret):
    masked, kinds = mask(template.replace("⏎", "\n").replace("§", secret))
    assert secret not in masked
    assert masked.startswith(template.replace("⏎", "\n").partition("§")[0].removesuffix("session="))
    assert kinds
    assert mask(masked) == (masked, [])


@pytest.mark.parametrize(
    "secret", ["ab/Zq7v", "Zq7&v#R2!x", "p@ss/Zq7", "Zq7,v;R2(x)", "$Zq7vR2m", "12/Zq7v", "Zq7v=="]
)
@pytest.mark.parametrize(
    "template", ["postgresql://app:{}@db/shop", "DB_PASS={} make", "mysql -p{} shop", "password: {}", "u:{}@tcp(db)/x"]
)
def test_no_part_of_a_password_with_punctuation_is_left(template, secret):
    assert mask(template.format(secret))[0] == template.format("[masked:password]")


def test_data_is_masked_by_its_keys_and_in_them():
    given = {"env": [{"name": "DB_PASS", "value": "letmein"}], "args": ["--password", "letmein", "shop"]}
    given |= {"amqp://u:letmein@mq": 1, "password": ["letmein"], "failed_password": 5123, "pageToken": MADE_UP}
    assert without_credentials(given) == json.loads(json.dumps(given).replace("letmein", "[masked:password]"))


def test_a_label_covers_the_values_nested_under_it():
    given = {
        "DB_PASSWORD": {"old": "letmein", "new": ["letmein"], "eu-west": MADE_UP, "owner": "Dana", "id": "9fceb02d"}
    }
    masked = json.dumps(given).replace("letmein", "[masked:password]").replace(MADE_UP, "[masked:password]")
    assert without_credentials(given) == json.loads(masked)
    assert mask("password: correct horse battery staple\nuser: app")[0] == "password: [masked:password]\nuser: app"


@pytest.mark.parametrize(("template", "secret", "kind"), CREDENTIALS, ids=[case[0] for case in CREDENTIALS])
def test_a_credential_goes_and_its_surroundings_stay(template, secret, kind):
    masked = template.format(f"[masked:{kind}]")
    assert mask(template.format(secret)) == (masked, [kind])
    assert mask(masked) == (masked, [])


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    text = text.replace("⏎", "\n")
    assert mask(text) == (text, [])


def test_masked_json_is_still_json():
    masked, _ = mask(json.dumps({"password": 'a"b\\', "log": f"ssh\n{PEM}", "url": "amqp://u:pw@mq", "token": None}))
    assert json.loads(masked) == {
        "password": "[masked:password]",
        "log": "ssh\n[masked:private_key]",
        "url": "amqp://u:[masked:password]@mq",
        "token": None,
    }


@settings(max_examples=300, derandomize=True)
@given(
    st.lists(
        st.sampled_from(
            [*"=: \"'@/&\n", "password", "token", "```", "- ", "{", "}", "Bearer ", "://", "sk-", "a1", RANDOM, PEM]
        )
    )
)
def test_masking_twice_changes_nothing(pieces):
    masked, _ = mask("".join(pieces))
    assert mask(masked) == (masked, [])


VISA = "4111" + " 1111" * 3
RUN = VISA.replace(" ", "")


@pytest.mark.parametrize(
    ("template", "number"),
    [
        ("Use {}.", VISA),
        ("{} 123", VISA.replace(" ", "-")),
        ("{}", VISA.replace(" ", "\u00a0")),
        ("For order 7 take {}", "3782 822463 10005"),
        ("Mi tarjeta es {}", RUN),
        ("我的卡号是{}。", RUN),
        ("assistant: Your card number?\nuser: {}", "5555555555554444"),
        ("{} exp 12/29", RUN),
    ],
)
def test_a_card_number_is_masked(template, number):
    assert mask(template.format(number)) == (template.format("[masked:card]"), ["card"])
    assert without_credentials([template.format(number)]) == [template.format("[masked:card]")]


def test_numbers_that_only_look_like_cards_stay():
    for text in (
        f"Shipment {RUN} is late",
        f"The card was declined for order {RUN}",
        f"Order no. {VISA}",
        f"parcel:{VISA.replace(' ', '-')}",
        f"DE89 {VISA} 00",
        f"card sample 0.{RUN}",
        f"card /jobs/{RUN}",
        "card 4111 1111 1111 1112",
        "card read at 1767178861000006",
        "41111111-1111-1111-8111-111111111111",
    ):
        assert mask(text) == (text, [])


def test_a_key_tells_a_card_from_an_id():
    data = {"cardNumber": RUN, "card": int(RUN), "orderId": RUN, "n": int(RUN)}
    assert without_credentials(data) == data | {"cardNumber": "[masked:card]", "card": "[masked:card]"}
