// Throwaway certificates, made with the openssl program.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { saveFiles } from './files.js';
import { ecKey, rsaKey } from './tokens.js';

/**
 * `{ cert, key }` in PEM, valid for localhost, 127.0.0.1 and ::1, and fit to issue others.
 * Self-signed unless `issuer` is another such pair. `type` is 'ec' or 'rsa'.
 */
export function makeCertificate({ name = 'localhost', issuer, type = 'ec' } = {}) {
  const key = (type === 'rsa' ? rsaKey() : ecKey()).privateKey;
  const files = { 'key.pem': key, ...(issuer && { 'issuer.pem': issuer.cert + issuer.key }) };
  const cwd = saveFiles('gyre-tls-', files);
  try {
    const cert = execFileSync('openssl', [
      'req', '-x509', '-days', '2', '-key', 'key.pem', '-subj', `/CN=${name}`,
      '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1',
      ...(issuer ? ['-CA', 'issuer.pem'] : []),
    ], { cwd, encoding: 'utf8', stdio: 'pipe' });
    return { cert, key };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** The server's TLS object for a pair. */
export function tlsOptions({ cert, key }, more) {
  return { enabled: true, cert_pem: cert, key_pem: key, ...more };
}
