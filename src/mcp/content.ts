import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import type { Json } from '../base/json.ts';
import { type Block, type Content, textsOf, toContent } from '../run/content.ts';

/** A server's result, as text or as blocks that the API accepts. */
export function contentOf({ content = [], structuredContent }: CallToolResult): Content {
  const blocks = content.map(toBlock).filter((block) => textsOf([block])[0]?.trim() !== '');
  if (blocks.length === 0 && structuredContent !== undefined) return JSON.stringify(structuredContent);
  return blocks.every(({ type }) => type === 'text') ? textsOf(blocks).join('\n') : blocks;
}

function toBlock(part: ContentBlock): Block {
  switch (part.type) {
    case 'text':
      return text(part.text);
    case 'image':
    case 'audio':
      return media(part.data, part.mimeType);
    case 'resource_link':
      return text(`[Resource ${part.uri}: ${part.description ?? part.name}]`);
    case 'resource': {
      const { resource } = part;
      const headed = (body: string): Block => text(`[Resource ${resource.uri}]\n${body}`);
      if ('text' in resource) return headed(resource.text);
      if (resource.mimeType?.startsWith('text/')) return headed(Buffer.from(resource.blob, 'base64').toString());
      return media(resource.blob, resource.mimeType);
    }
  }
}

function media(data: string, type = 'application/octet-stream'): Block {
  const block = {
    type: type === 'application/pdf' ? 'document' : 'image',
    source: { type: 'base64', media_type: type, data },
  };
  const sendable = Array.isArray(toContent([block] as Json));
  return sendable ? block : text(`[${Buffer.byteLength(data, 'base64')} bytes of ${type}, which cannot be shown]`);
}

function text(text: string): Block {
  return { type: 'text', text };
}
