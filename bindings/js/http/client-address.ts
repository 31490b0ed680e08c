import {
  type AddressRules,
  CidrSet,
  type Client,
  identifyClient,
  UNKNOWN_CLIENT,
} from '../runtime/net-core.js';
import { checkNames, isRecord, mustBe, oneOf, wholeNumber } from '../runtime/options.js';
import { detectPlatform } from '../runtime/platform.js';
import { processWide } from '../runtime/shared.js';

const FORWARDED_FOR = 'x-forwarded-for';
const MAX_HOPS = 32;

/** The header that each platform writes, and the client's place in it from the right. */
const PLATFORMS = {
  cloudflare: { header: 'cf-connecting-ip', hops: 1 },
  vercel: { header: 'x-vercel-forwarded-for', hops: 1 },
  netlify: { header: 'x-nf-client-connection-ip', hops: 1 },
  fly: { header: 'fly-client-ip', hops: 1 },
  'aws-alb': { header: FORWARDED_FOR, hops: 1 },
  cloudfront: { header: FORWARDED_FOR, hops: 1 },
  google: { header: FORWARDED_FOR, hops: 2 },
  azure: { header: FORWARDED_FOR, hops: 1 },
  heroku: { header: FORWARDED_FOR, hops: 1 },
  nginx: { header: FORWARDED_FOR, hops: 1 },
};

export type Platform = keyof typeof PLATFORMS;

/** A count of proxies, or their CIDRs. */
type Proxies = number | readonly string[];

export interface ClientOptions {
  /**
   * The proxies in front of the app: how many append to `X-Forwarded-For`, their CIDRs, a platform,
   * or the header that they write. Default: the detected platform's header, else the socket.
   */
  trustProxy?: Proxies | Platform | { header: string; proxies?: Proxies } | false;
  /** IPv6 clients are grouped by this prefix. Default: 56. */
  ipv6Prefix?: number;
  /** CIDRs that are never limited. */
  exempt?: readonly string[];
  /** CIDRs that always get 403, even if they are exempt. */
  deny?: readonly string[];
}

export const CLIENT_OPTIONS = ['trustProxy', 'ipv6Prefix', 'exempt', 'deny'];

/** How to read one framework's requests. */
export interface RequestReader<Incoming> {
  /** Repeated lines come joined by commas. */
  header(request: Incoming, lowerCaseName: string): string | null | undefined;
  /** `undefined` where the host gives none at all, and `''` where this request lacks one. */
  socketAddress(request: Incoming, context: unknown): string | undefined;
}

function cidrSet(option: string, cidrs: unknown): CidrSet | undefined {
  if (cidrs === undefined) return undefined;
  if (!Array.isArray(cidrs)) throw mustBe(option, 'an array of CIDRs', cidrs);
  return new CidrSet(option, cidrs);
}

function parseTrust(trustProxy: unknown): { header?: string; hops: number; proxies?: CidrSet } {
  if (trustProxy === false || trustProxy === 0) return { hops: 0 };
  if (typeof trustProxy === 'string') {
    // As it comes out of an environment variable.
    if (/^\s*\d+\s*$/.test(trustProxy)) return parseTrust(Number(trustProxy));
    return PLATFORMS[oneOf('trustProxy', trustProxy, Object.keys(PLATFORMS) as Platform[])];
  }
  if (typeof trustProxy === 'number') {
    return { header: FORWARDED_FOR, hops: wholeNumber('trustProxy', trustProxy, 0, MAX_HOPS) };
  }
  if (Array.isArray(trustProxy)) {
    return { header: FORWARDED_FOR, hops: 0, proxies: cidrSet('trustProxy', trustProxy) };
  }
  if (!isRecord(trustProxy)) {
    const expected = 'a count of proxies, their CIDRs, a platform name or { header }';
    throw mustBe('trustProxy', expected, trustProxy);
  }
  checkNames(trustProxy, ['header', 'proxies'], 'trustProxy option');
  const { header, proxies = 1 } = trustProxy;
  if (typeof header !== 'string' || !/^\s*[\w-]+\s*$/.test(header)) {
    throw mustBe('trustProxy.header', "a header's name", header);
  }
  const counted = Array.isArray(proxies) ? proxies : wholeNumber('trustProxy.proxies', proxies, 1);
  return { ...parseTrust(counted), header: header.trim().toLowerCase() };
}

/** Cloudflare's stand-in for an IPv6 client comes from 240.0.0.0/4. */
const PSEUDO_IPV4 = /^2(4\d|5[0-5])\./;

/** Works out who sent a request, believing only what the options or the platform vouch for. */
export class ClientFinder {
  private readonly header: string | undefined;
  private readonly rules: AddressRules;
  private watchesForProxy: boolean;

  constructor({ trustProxy, ipv6Prefix = 56, exempt, deny }: ClientOptions) {
    const { header, hops, proxies } = parseTrust(trustProxy ?? detectPlatform() ?? false);
    this.header = header;
    this.watchesForProxy = trustProxy === undefined;
    this.rules = {
      hops,
      proxies,
      isRfc7239: header === 'forwarded',
      ipv6Prefix: wholeNumber('ipv6Prefix', ipv6Prefix, 1, 128),
      exempt: cidrSet('exempt', exempt),
      deny: cidrSet('deny', deny),
    };
  }

  get hasLists(): boolean {
    return this.rules.exempt !== undefined || this.rules.deny !== undefined;
  }

  /** Where nothing at all can be believed, this throws if `isRequired`. */
  find<Incoming>(
    reader: RequestReader<Incoming>,
    request: Incoming,
    context: unknown,
    isRequired: boolean,
  ): Client {
    const { header, rules } = this;
    if (header === undefined) {
      const socket = reader.socketAddress(request, context);
      if (socket === undefined && isRequired) throw noAddressError();
      if (this.watchesForProxy && isRequired) this.noticeProxy(reader, request);
      return socket ? identifyClient(socket, '', rules) : UNKNOWN_CLIENT;
    }
    let chain = reader.header(request, header) ?? '';
    if (header === PLATFORMS.cloudflare.header && PSEUDO_IPV4.test(chain)) {
      chain = reader.header(request, 'cf-connecting-ipv6') ?? chain;
    }
    const socket = rules.proxies && reader.socketAddress(request, context);
    // Without this request's own address, nothing shows that it came through a proxy.
    return socket === '' ? UNKNOWN_CLIENT : identifyClient(socket ?? '', chain, rules);
  }

  private noticeProxy<Incoming>(reader: RequestReader<Incoming>, request: Incoming): void {
    const chain = reader.header(request, FORWARDED_FOR) ?? reader.header(request, 'forwarded');
    // Next.js fills the header in from the socket.
    if (!chain || chain === reader.socketAddress(request, undefined)) return;
    this.watchesForProxy = false;
    processWide('proxy notice', () => {
      console.warn(
        'tidegate: a request came with a forwarding header, which is ignored. If this app is ' +
          'behind a proxy, its clients now share one limit: declare it, as in trustProxy: 1.',
      );
      return true;
    });
  }
}

const noAddressError = () =>
  new Error(
    'tidegate cannot tell who sent this request: there is no socket address, and no platform ' +
      "was detected. In Next.js, put `export { register } from 'tidegate/next'` in " +
      'instrumentation.ts. Behind a proxy, set trustProxy. Or pass a key function of the request alone.',
  );
